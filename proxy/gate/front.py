"""The MCP server that agents see: every method that it knows. Any other is refused, never relayed."""

from collections.abc import Awaitable, Callable

from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, SERVER_INFO_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from proxy.gate import replies
from proxy.gate.call import STORE_UNAVAILABLE, Parts
from proxy.gate.forward import ambiguous_key
from proxy.gate.tools import Tools
from proxy.upstreams.audience import Listener
from proxy.upstreams.listing import TOOLS
from proxy.wire.inbound import Request, Session
from proxy.wire.messages import IMPLEMENTATION, Json, failure, notification
from store.database import StoreError

Method = Callable[[Request, str], Awaitable[Json]]

RUN_HEADER = "second-key-run"
RUN_META = "second-key/run"
MAX_RUN = 256


class Front:
    def __init__(self, parts: Parts, tools: Tools, run: str | None, default_run: str) -> None:
        self._pool = parts.pool
        self._run = run
        self._default_run = default_run
        shared: dict[str, Method] = {"tools/list": tools.list, "tools/call": tools.call}
        self._handshake = shared | {"initialize": self._initialize, "ping": self._ping}
        self._modern = shared | {"server/discover": self._discover}

    async def answer(self, request: Request) -> Json:
        method = (self._handshake if request.session else self._modern).get(request.method)
        if method is None:
            return failure(METHOD_NOT_FOUND, "Method not found", request.method[:200])
        if key := ambiguous_key(request.params):
            return failure(INVALID_PARAMS, f'The key "{key}" differs from a known one only by letter case.')
        run = self._run or (request.headers and request.headers.get(RUN_HEADER)) or request.meta.get(RUN_META)
        if run is not None and not (isinstance(run, str) and len(run) <= MAX_RUN and run.isprintable()):
            return failure(INVALID_PARAMS, f"A run's name is printable text of at most {MAX_RUN} characters.")
        try:
            return await method(request, run or self._default_run)
        except StoreError:
            refusal = replies.blocked(STORE_UNAVAILABLE)
            return refusal if request.method == "tools/call" else replies.as_error(refusal)

    def notified(self, session: Session, method: str) -> None:
        """No notification from a client reaches an upstream."""

    def closed(self, session: Session) -> None:
        self._pool.audiences[session.agent].listeners.pop(session, None)

    async def _initialize(self, request: Request, run: str) -> Json:
        session = request.session
        assert session is not None

        def notify(method: str, params: Json | None) -> None:
            if session.send:
                session.send(notification(method, params))

        self._pool.audiences[request.agent].listeners[session] = Listener(notify, [TOOLS.changed])
        capabilities = {"tools": {"listChanged": True}}
        return {
            "result": {"protocolVersion": session.version, "capabilities": capabilities, "serverInfo": IMPLEMENTATION}
        }

    async def _discover(self, request: Request, run: str) -> Json:
        meta = {SERVER_INFO_META_KEY: IMPLEMENTATION}
        return {"result": {"supportedVersions": MODERN_PROTOCOL_VERSIONS, "capabilities": {"tools": {}}, "_meta": meta}}

    async def _ping(self, request: Request, run: str) -> Json:
        return {"result": {}}
