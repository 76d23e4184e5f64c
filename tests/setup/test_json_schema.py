import re
import textwrap
from pathlib import Path

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from proxy.config import find_config
from proxy.config.json_schema import json_schema

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```ya?ml\n(?! *# fragment)(.*?)^ *```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def faults():
    validator = jsonschema_rs.validator_for(json_schema())
    return lambda text: [error.message for error in validator.iter_errors(YAML(typ="safe", pure=True).load(text))]


def test_it_accepts_every_example_and_what_init_writes(faults, run_init, tiny):
    run_init("--yes", "--", tiny["command"], *tiny["args"])
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    examples = [textwrap.dedent(block) for page in pages for block in BLOCK.findall(page.read_text())]
    examples += [file.read_text() for file in (ROOT / "config.yaml", find_config(None))]
    examples.append("policy_version: 3\nagents: {a: }\nupstreams: {u: {command: x, args: [1], timeout: 5}}")
    assert len(examples) > 10
    assert [fault for example in examples for fault in faults(example)] == []


@pytest.mark.parametrize(
    "text",
    [
        "upstream: {}",
        "upstreams: {a: {comand: x}}",
        "upstreams: {a: {command: x, use: gti}}",
        "agents: {a: {wait: 20 seconds}}",
        "tools: {a.b: {risk: raed}}",
        "tools: {a.b: {}}",
        "rules: [{id: a, effect: deny, risk: [wirte]}]",
        "rules: [{id: a, effect: allow, when: }]",
    ],
)
def test_it_rejects_a_typo(faults, text):
    assert faults(text)
