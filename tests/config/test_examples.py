"""Every YAML block in the docs loads, which runs its `tests`. A block that starts with `# fragment` is left out."""

import re
import textwrap
from pathlib import Path

import pytest

from proxy.config import load

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```ya?ml\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
EXAMPLES = [
    pytest.param(textwrap.dedent(block), id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for number, block in enumerate(BLOCK.findall(page.read_text()), start=1)
    if not block.lstrip().startswith("# fragment")
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_loads_and_decides_as_it_says(example, tmp_path):
    (tmp_path / "config.yaml").write_text(example)
    spec = load(tmp_path / "config.yaml").policy.spec
    assert spec.tests or not spec.rules, "an example with rules shows what they decide under `tests`"


def test_the_beacon_policy_passes_its_tests_and_holds_no_credential():
    spec = load(ROOT / "config.yaml").policy.spec
    assert spec.policy_version == "budget-v3"
    assert {test.expect.rule for test in spec.tests} >= {rule.id for rule in spec.rules}
    assert not any(person.token_sha256 for person in [*spec.agents.values(), *spec.reviewers.values()])
