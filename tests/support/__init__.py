"""The test rig: real proxy processes between raw MCP clients and a scripted upstream.

    from tests.support import status

    def test_an_approved_call_is_sent_once(rig):
        bank = rig.upstream("bank", {"pay": {}, "balance": {"get": "balance"}}, values={"balance": 10})
        rig.configure({"tools": {"bank.pay": {"risk": "write"}}})
        proxy = rig.serve()
        agent = proxy.client()

        packet = status(agent.call("pay", {"amount": 5}))["packet"]
        assert proxy.reviewer().approve(packet).status == 200
        assert status(agent.resume(packet))["state"] == "effect_succeeded"
        assert bank.sent("pay") == 1

Fixtures: `rig` lasts one test and `module_rig` one module. A proxy and its upstreams take a while to start, so share
them where tests can keep apart by using their own tools or arguments. Both end every process that they started, show
its stderr when a test fails, and fail a test during which one printed a traceback.

- `rig.py`: `upstream()`, `configure()` (which adds the upstreams, tokens, the agent `bot`, the reviewer `mina` and
  a free port), `reload()`, `serve()`, `stdio()`, `cli()`, `events()`.
- `processes.py`: `stop()`, `kill()` and `stderr` of any process; `client()`, `reviewer()` and `restart()` of a proxy.
- `forking.py`: how those processes start quickly.
- `clients.py`: `call()` gives a result, `request()` a whole response and `start()` a request in flight, to
  `wait()` for or `cancel()`; `send()` and `post()` take raw bytes. Each speaks `era=HANDSHAKE` or `MODERN`.
- `review.py`: the review API; replies have `status`, `headers` and `json`.
- `upstream.py`: the scripted server, with the list of behaviours that a tool can have.
- `scripted.py`: a test's hold on it: `sent()`, `calls()`, `ledger()`, `tool()`, `set()`, `release()`.
- `postgres.py`, `stores.py`: mark a module `both_stores` to run it on PostgreSQL too;
  `sql()` and `tamper()` take `rig.store`.
- `waiting.py`: `wait_until()` in place of sleeps, and `at_once()` for races.
"""

from tests.support.clients import HANDSHAKE, MODERN, RpcError, status, text
from tests.support.processes import free_port
from tests.support.rig import Rig
from tests.support.waiting import at_once, wait_until

__all__ = ["HANDSHAKE", "MODERN", "Rig", "RpcError", "at_once", "free_port", "status", "text", "wait_until"]
