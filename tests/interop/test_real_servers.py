"""The main job with nothing of ours on either side: a read passes, and a write lands once, after approval."""

import os
import subprocess
import sys

import pytest

from tests.interop import official, programs
from tests.support import status, text
from tests.support.review import Reviewer


@pytest.fixture(autouse=True)
def installed_copy(monkeypatch):
    """`make install-check` names a command to test in place of the checkout."""
    if command := os.environ.get("INSTALLED_SECOND_KEY"):
        monkeypatch.setattr("tests.support.rig.SECOND_KEY", [command])


def test_the_typescript_client_edits_a_file_once_after_approval(rig):
    notes = rig.workspace / "notes.txt"
    notes.write_text("first\n")
    rig.configure(
        upstreams={"files": programs.launch([*programs.npm_program("mcp-server-filesystem"), "${workspace}"])},
        tools={
            "files.read_text_file": {"risk": "read", "paths": ["path"]},
            "files.edit_file": {"risk": "write", "paths": ["path"]},
        },
    )
    agent = official.typescript(rig, official.over_stdio(rig), mode="auto")
    assert set(agent.tools()) == {"read_text_file", "edit_file", "approval_resume", "approval_cancel"}
    assert text(agent.call("read_text_file", {"path": str(notes)})) == "first\n"

    # Each time that this edit is applied, it adds a line.
    edit = {"path": str(notes), "edits": [{"oldText": "first", "newText": "first\nsecond"}]}
    held = status(agent.call("edit_file", edit))
    assert held["state"] == "pending_review"
    assert Reviewer(f"http://127.0.0.1:{rig.port}", rig.token("mina")).approve(held["packet"]).status == 200
    assert notes.read_text() == "first\n"

    results = [agent.resume(held["packet"]), agent.resume(held["packet"]), agent.call("edit_file", edit)]
    assert [status(result)["state"] for result in results] == ["effect_succeeded"] * 3
    assert all("+second" in result["structuredContent"]["content"] for result in results)
    assert notes.read_text() == "first\nsecond\n"


def test_the_filesystem_server_trips_no_pin_from_another_folder(rig):
    files = programs.launch([*programs.npm_program("mcp-server-filesystem"), "${workspace}"])
    rig.configure(upstreams={"files": files}, tools={"files.*": {"risk": "read"}})
    here, there = rig.stdio(), rig.stdio(workspace=rig.folder / "logs")
    assert "list_allowed_directories" in here.tools() and here.tools() == there.tools()
    assert text(there.call("list_allowed_directories")).endswith("logs")


def test_the_python_client_commits_once_after_approval(rig):
    def git(*arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output([programs.git(), *settings, *arguments], cwd=rig.workspace, text=True)

    def stage(name):
        (rig.workspace / name).write_text(name)
        git("add", name)

    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "Begin")
    stage("notes.txt")
    rig.configure(
        upstreams={"git": programs.launch([sys.executable, "-m", "mcp_server_git", "--repository", "${workspace}"])},
        tools={"git.git_status": {"risk": "read"}, "git.git_commit": {"risk": "write"}},
    )
    proxy = rig.serve()
    agent = official.python(rig, official.over_http(rig, proxy))
    repository = {"repo_path": str(rig.workspace)}
    assert set(agent.tools()) == {"git_status", "git_commit", "approval_resume", "approval_cancel"}
    assert "notes.txt" in text(agent.call("git_status", repository))

    commit = repository | {"message": "Add notes"}
    held = status(agent.call("git_commit", commit))
    assert held["state"] == "pending_review"
    assert proxy.reviewer().approve(held["packet"]).status == 200
    assert git("log", "--format=%s") == "Begin\n"

    results = [agent.resume(held["packet"])]
    stage("more.txt")  # A second send would now have something to commit.
    results += [agent.resume(held["packet"]), agent.call("git_commit", commit)]
    assert [status(result)["state"] for result in results] == ["effect_succeeded"] * 3
    assert all(git("rev-parse", "HEAD").strip() in text(result) for result in results)
    assert git("log", "--format=%s") == "Add notes\nBegin\n"
