"""The upstream and policy that faults are tried on, and a running account of what reached that upstream."""

import json
import threading
from collections import defaultdict

_KEYED = {"inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}}}


def open_bank(rig):
    tools = {name: {} for name in ("free", "pay", "pair", "checked", "auto")}
    tools |= {"keyed": {"definition": _KEYED}, "balance": {"get": "balance"}}
    bank = rig.upstream("bank", tools, transport="http", values={"balance": 10})
    rig.configure("""
        reviewers: {mina: {}, omar: {}}
        tools:
          bank.balance: {risk: read}
          bank.free: {risk: write}
          bank.pay: {risk: write, review: {expires: 1h}}
          bank.pair: {risk: write, review: {expires: 1h, quorum: 2}}
          bank.keyed: {risk: write, idempotency_key: key}
          bank.auto: {risk: write, review: {send: on_approval}}
          bank.checked:
            risk: write
            subject: input.order
            facts: {balance: {tool: bank.balance, input: {order: input.order}, keep: result.value}}
        rules:
          - {id: free, tool: bank.free, effect: allow}
    """)
    return bank


class Ledger:
    """Reads only what is new, as it is asked after every reply."""

    def __init__(self, bank):
        self._path = bank.folder / "ledger.jsonl"
        self._offset = 0
        self._lock = threading.Lock()
        self._calls = defaultdict(list)

    def calls(self, tool, order):
        return list(self.everything().get((tool, order), ()))

    def everything(self):
        """The arguments of each call that arrived, by tool and order."""
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file.read().split(b"\n")[:-1]:
                self._offset += len(line) + 1
                if (message := json.loads(line)["message"]).get("method") == "tools/call":
                    name, arguments = message["params"]["name"], message["params"]["arguments"]
                    self._calls[name, arguments["order"]].append(arguments)
        return self._calls
