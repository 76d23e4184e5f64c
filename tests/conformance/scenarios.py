"""Every scenario that a revision requires passes, with the fixture alone and with the proxy in front of it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.interop import programs
from tests.support import HANDSHAKE, MODERN, free_port, text

HERE = Path(__file__).parent
FIXTURE = [sys.executable, "-m", "tests.conformance.fixture"]
IMPORTABLE = {"PYTHONPATH": str(HERE.parents[1])}
REQUIREMENTS = programs.NODE_MODULES / "@modelcontextprotocol" / "conformance" / "requirements"

# Not required yet, but they test parts that the proxy does itself.
ALSO = {
    HANDSHAKE: ["server-session-lifecycle"],
    MODERN: ["http-header-validation", "http-custom-header-server-validation"],
}
NEEDS_A_MODERN_SERVER = {
    # They expect a question to go by the key "user_name", and the handshake era has no keys.
    "input-required-result-basic-elicitation",
    "input-required-result-ignore-extra-params",
    # It expects three questions in one round, and the handshake era sends each by itself.
    "input-required-result-multiple-input-requests",
}


def serve_fixture(rig, era):
    port = free_port()
    rig.spawn("fixture", [*FIXTURE, era, str(port)], env=IMPORTABLE).wait_for_port(port)
    return f"http://127.0.0.1:{port}/mcp"


def serve_proxy(rig, era, transport):
    if transport == "http":
        upstream = {"url": serve_fixture(rig, era)}
    else:
        upstream = programs.launch([*FIXTURE, era]) | {"env": IMPORTABLE}
    port = free_port()
    rig.configure(
        public_url=f"http://127.0.0.1:{port}",
        upstreams={"up": upstream | {"relay": ["sampling", "roots"]}},
        tools={"up.*": {"risk": "read"}},
    )
    proxy = rig.serve()
    # A handshake-era upstream is started anew when a client first declares a capability, and the suite's first
    # check that declares this one waits for less time than Python takes to start.
    agent = proxy.client(capabilities={"elicitation": {}})
    assert text(agent.call("protocol_version")) == {"modern": MODERN, "handshake": HANDSHAKE}[era]
    command = [sys.executable, HERE / "forwarder.py", str(port), str(proxy.port)]
    rig.spawn("forwarder", command, env={"TOKEN": rig.token("bot")}).wait_for_port(port)
    return f"http://127.0.0.1:{port}/mcp"


def run_suite(rig, url, revision):
    """The suite's exit code, and what went wrong in each required scenario. Unlike the suite, count warnings too."""
    results = rig.folder / "results"
    options = ["server", "--url", url, "--requirements", revision, "--output-dir", results]
    command = [*programs.npm_program("conformance", node_at_least=22), *options]
    # Kept from the report, where the extensions that the fixture lacks would read as failures.
    with (rig.folder / "suite.log").open("wb") as log:
        code = subprocess.run(command, stdout=log).returncode
    checks = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]: json.loads(file.read_text())
        for file in results.glob("*/checks.json")
    }
    required = YAML(typ="safe").load(REQUIREMENTS / f"{revision}.yaml")["server"] + ALSO[revision]
    return code, {name: problems for name in required if (problems := problems_in(checks.get(name, [])))}


def problems_in(checks):
    bad = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    if not bad and not any(check["status"] == "SUCCESS" for check in checks):
        return ["nothing was checked"]
    return [f"{check['status']} {check['id']}: {check.get('errorMessage')}" for check in bad]


@pytest.mark.parametrize("revision", [HANDSHAKE, MODERN])
def test_the_fixture_conforms_by_itself(rig, revision):
    code, problems = run_suite(rig, serve_fixture(rig, "modern"), revision)
    assert not problems, json.dumps(problems, indent=2)
    assert code == 0


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("revision", "era"), [(HANDSHAKE, "modern"), (MODERN, "modern"), (HANDSHAKE, "handshake")])
def test_the_proxy_conforms(rig, revision, era, transport):
    code, problems = run_suite(rig, serve_proxy(rig, era, transport), revision)
    assert not problems, json.dumps(problems, indent=2)
    assert code == 0


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_proxy_brings_an_older_upstream_up_to_date(rig, transport):
    _, problems = run_suite(rig, serve_proxy(rig, "handshake", transport), MODERN)
    problems = {name: found for name, found in problems.items() if name not in NEEDS_A_MODERN_SERVER}
    assert not problems, json.dumps(problems, indent=2)
