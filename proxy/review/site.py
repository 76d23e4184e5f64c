"""The HTTP server on `listen`. Of several processes on one store, whichever can bind the address serves it."""

import asyncio
import errno
import logging
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from proxy.config import local_url
from proxy.review import api, door
from proxy.review.decisions import Desk
from proxy.review.lazy_pages import LazyPages
from proxy.review.scraping import Scraping
from proxy.wire import sdk
from proxy.wire.alarms import LoopWithAlarms
from proxy.wire.corking import Corked

log = logging.getLogger(__name__)

TAKEOVER_SECONDS = 0.5
GRACE_SECONDS = 12  # a little longer than the proxy gives its upstreams
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_BY_ANY_NAME = ("/healthz", "/metrics")  # asked of each host by its own address, and no cookie counts there
_WHO_IS_ASKED = (b"host", b"origin")


class Site:
    def __init__(self, desk: Desk, listen: tuple[str, int], mcp: ASGIApp | None) -> None:
        self._live = desk.live
        self._listen = listen
        self._mcp = mcp
        self._pages = LazyPages(desk)
        probes = [Route("/healthz", _health), Route("/metrics", Scraping(desk).answer)]
        self._review = Starlette(routes=[*probes, *door.routes(desk.live), *api.routes(desk), Mount("", self._pages)])
        self._accepted: object = None  # the last Host and Origin that passed, which is nearly always the next too
        desk.live.listeners.append(lambda _: setattr(self, "_accepted", None))

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        asked = [header for header in scope["headers"] if header[0] in _WHO_IS_ASKED]
        app: ASGIApp = self._mcp if self._mcp and scope["path"] in ("/mcp", "/mcp/") else self._review
        if asked == self._accepted or scope["path"] in _BY_ANY_NAME:
            return app(scope, receive, send)
        return self._unless_foreign(app, asked, scope, receive, send)

    async def _unless_foreign(self, app: ASGIApp, asked: object, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := await self._foreign(Request(scope)):
            app = refusal
        else:
            self._accepted = asked
        await app(scope, receive, send)

    async def serve(self, stop: asyncio.Event) -> None:
        """Raises OSError if the address can never be bound."""
        if listener := await self._bind(stop):
            log.info("serving %s on %s", "MCP at /mcp and reviews" if self._mcp else "reviews", local_url(self._listen))
            config = uvicorn.Config(
                self,
                interface="asgi3",
                http=cast(Any, partial(_Protocol, LoopWithAlarms())),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
            await _Server(config, stop, self._pages.close).serve([listener])

    async def _bind(self, stop: asyncio.Event) -> socket.socket | None:
        said = False
        while not stop.is_set():
            try:
                return socket.create_server(
                    self._listen, family=socket.AF_INET6 if ":" in self._listen[0] else socket.AF_INET
                )
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            if not said:
                said = True
                log.warning("%s:%d is in use; this process takes it over when it is free", *self._listen)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), TAKEOVER_SECONDS)
        return None

    async def _foreign(self, request: Request) -> Response | None:
        """Refuse what a web page could send here, by DNS rebinding or from its own origin."""
        urls = [urlsplit(url) for url in (local_url(self._listen), self._live.config.public_url) if url]
        settings = sdk.transport_security.TransportSecuritySettings(
            allowed_hosts=[*_LOOPBACK, *(f"{host}:*" for host in _LOOPBACK), *(url.netloc for url in urls)],
            allowed_origins=[
                *(f"http://{host}:*" for host in _LOOPBACK),
                *(f"{it.scheme}://{it.netloc}" for it in urls),
            ],
        )
        refusal = await sdk.transport_security.TransportSecurityMiddleware(settings).validate_request(request)
        advice = "This Host or Origin is not the proxy's. If it should be, set public_url in the configuration.\n"
        return PlainTextResponse(advice, refusal.status_code) if refusal else None


class _Protocol(HttpToolsProtocol):
    """Sends a response's head and body together, and makes no timer for the idle time that follows it."""

    def __init__(self, loop: LoopWithAlarms, **options: Any) -> None:
        super().__init__(**options)
        self.loop = cast(asyncio.AbstractEventLoop, loop)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, Corked(transport)))


class _Server(uvicorn.Server):
    """Stops when the proxy does, and leaves signals to it."""

    def __init__(self, config: uvicorn.Config, stop: asyncio.Event, stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._stop = stop
        self._stopping = stopping

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._stop.wait()
        self._stopping()


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})
