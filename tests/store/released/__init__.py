"""A store of each released format, as an SQL dump with its packets, and the set-up that wrote it.

No file here is changed once it is released. A release with a new format adds its own:

    pytest tests/store/released/record.py
"""

import hashlib
import shlex
from pathlib import Path

from store import schema

FOLDER = Path(__file__).parent
RULES = [
    {"id": "petty", "tool": "bank.tip", "effect": "allow", "limit": {"max": 100, "sum": "input.amount"}},
    {"id": "payees", "tool": "bank.pay", "effect": "review", "grant": {"max": "1h", "same": ["input.to"]}},
    {"id": "leak", "tool": "bank.post", "effect": "deny", "when": "'private' in seen"},
]
TOOLS = {
    "bank.*": {"risk": "write"},
    "bank.pay": {"risk": "write", "summary": "Pay {amount} to {to}", "subject": "input.to", "unordered": ["tags"]},
    "bank.joint": {"risk": "write", "review": {"quorum": 2}},
    "bank.balance": {"risk": "read", "labels": ["private"]},
}


def set_up(rig):
    """A packet is bound to its upstream's command and its workspace, so neither may name the test's folder."""
    bank = rig.upstream(
        "bank", {name: {} for name in ("pay", "joint", "tip", "post", "balance")} | {"wire": {"drop": True}}
    )
    rig.workspace = Path("/")
    entry = {
        "command": "sh",
        "args": ["-c", 'eval "exec $BANK"'],
        "cwd": "/",
        "env": {"BANK": shlex.join(bank.command)},
    }
    rig.configure(
        upstreams={"bank": entry | {"pin": True}}, tools=TOOLS, rules=RULES, reviewers={"mina": {}, "omar": {}}
    )
    return bank


def migrations(through):
    """The hash of each migration of a format."""
    files = sorted(file for file in schema.FOLDER.glob("*.sql") if int(file.name[:3]) <= through)
    return {file.name: hashlib.sha256(file.read_text().encode()).hexdigest() for file in files}
