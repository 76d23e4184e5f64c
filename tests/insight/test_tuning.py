"""docs/tuning.md, step by step: its own YAML, commands and output, on the real filesystem and git servers."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tests.interop import programs
from tests.support import status, text, wait_until
from tests.support.stores import sql

PAGE = (Path(__file__).parents[2] / "docs" / "tuning.md").read_text()


def test_the_walk_through_goes_as_written(rig, second_key, monkeypatch):
    blocks = iter(re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
    monkeypatch.chdir(rig.folder)

    def run_and_compare(code):
        _, *words = shlex.split(next(blocks))
        done = second_key(*words, env={"SECOND_KEY_CONFIG": str(rig.config_path)})
        shown = next(blocks).splitlines()
        assert [line for line in done.stdout.splitlines() if line and line in shown] == list(filter(None, shown))
        assert done.exit_code == code

    def git(*words):
        return subprocess.check_output([programs.git(), *words], cwd=rig.workspace, text=True)

    def approve(tool, **arguments):
        packet = status(agent.call(tool, arguments))["packet"]
        assert mina.approve(packet).status == 200
        assert status(agent.resume(packet))["state"] == "effect_succeeded"

    config = YAML().load(next(blocks))
    # The same servers, from the installed copies in place of a download.
    files, repository = config["upstreams"]["files"], config["upstreams"]["git"]
    files.update(programs.launch([*programs.npm_program("mcp-server-filesystem"), *files["args"][2:]]))
    repository.update(programs.launch([sys.executable, "-m", "mcp_server_git", *repository["args"][1:]]))
    rig.configure(dict(config))
    YAML().dump(rig.config, rig.config_path)
    git("init", "--quiet")
    (rig.workspace / "src").mkdir()
    (rig.workspace / "README.md").write_text("Hello\n")
    proxy = rig.serve()
    agent, mina = proxy.client(), proxy.reviewer()

    assert text(agent.call("files__read_text_file", {"path": "README.md"})) == "Hello\n"
    assert "README.md" in text(agent.call("git__git_status", {"repo_path": str(rig.workspace)}))
    for number in range(20):
        approve("files__write_file", path=f"src/part{number}.py", content=f"PART = {number}\n")
    approve("git__git_add", repo_path=str(rig.workspace), files=["src"])
    approve("git__git_commit", repo_path=str(rig.workspace), message="Add the parts")
    workflow = {"path": ".github/workflows/ci.yml", "content": "on: push\n"}
    assert mina.deny(status(agent.call("files__write_file", workflow))["packet"]).status == 200
    assert git("log", "--format=%s") == "Add the parts\n"
    wait_until(lambda: sql(rig.store, "SELECT count(*) FROM calls") == [(2,)], "the payloads")
    run_and_compare(0)

    subprocess.run(shlex.split(next(blocks)), check=True)
    copied = Path("draft.yaml").read_text()
    for code in (1, 0):
        Path("draft.yaml").write_text(copied + next(blocks))
        run_and_compare(code)

    before = mina.policy()["hash"]
    subprocess.run(shlex.split(next(blocks)), check=True)
    wait_until(lambda: mina.policy()["hash"] != before, "the reload")
    assert not agent.call("files__write_file", {"path": "src/next.py", "content": "1"}).get("isError")
    assert (rig.workspace / "src" / "next.py").read_text() == "1"
    assert status(agent.call("files__write_file", workflow | {"content": ""}))["state"] == "pending_review"

    # The adopted rule's gains are now the starting point.
    wait_until(lambda: sql(rig.store, "SELECT count(*) FROM calls") == [(3,)], "the payload")
    again = second_key("replay", "config.yaml", "--config", "config.yaml").stdout
    assert "(0 saved and 0 added" in again
    assert "(27 unchanged" in again
