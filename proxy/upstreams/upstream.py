"""One agent's use of one upstream: the connection's life, and the lists read over it."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from mcp_types import CLIENT_CAPABILITIES_META_KEY, METHOD_NOT_FOUND

from proxy.config import UpstreamSpec
from proxy.upstreams.audience import Audience, relayed
from proxy.upstreams.dial import dial
from proxy.upstreams.listing import KINDS, TOOLS, Kind, Listing, read_pages
from proxy.upstreams.tool import Tool
from proxy.wire.connection import Connection, Outbound
from proxy.wire.messages import Json, failure
from proxy.wire.peer import Caller, NotSent, Peer, UpstreamError

log = logging.getLogger(__name__)
T = TypeVar("T")

PATIENCE_SECONDS = 30  # for a connection or a list, unless the upstream's own timeout is shorter
FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 30


class Upstream:
    def __init__(self, name: str, spec: UpstreamSpec, audience: Audience) -> None:
        self.name = name
        self.spec = spec
        self.connection: Connection | None = None
        self.error: str | None = None  # why there is no connection
        self.listings = {kind: Listing() for kind in KINDS}
        self.tools: dict[str, Tool] = {}  # replaced, never changed
        self._audience = audience
        self._declared: Json = {}
        self._connecting: asyncio.Task[Connection | str] | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._connected_at = 0.0
        self.retired = False
        self._peers: set[Peer] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._patience = min(spec.timeout, PATIENCE_SECONDS)
        self._loop = asyncio.get_running_loop()

    @property
    def backing_off(self) -> bool:
        return self._retry is not None

    async def request(self, outbound: Outbound, seconds: float | None) -> Json:
        """Send a request at most once. It is tried on a second connection only if the first provably refused it."""
        connection = self.connection or await self.connect()
        try:
            return await connection.request(outbound, seconds)
        except NotSent:
            return await (await self.connect()).request(outbound, seconds)

    async def connect(self) -> Connection:
        if self.connection is None and self._connecting is None:
            self._connecting = self._spawn(self._connect())
        if connecting := self._connecting:
            await asyncio.wait([connecting], timeout=self._patience)
            if not connecting.done() or connecting.cancelled():
                raise NotSent("it has not finished starting")
            if isinstance(outcome := connecting.result(), str):
                raise NotSent(outcome)
            return outcome
        assert self.connection is not None
        return self.connection

    def refresh(self, kind: Kind) -> asyncio.Task[str | None]:
        """Read a list again, or join the reading that is under way."""
        listing = self.listings[kind]
        if listing.reading is None:
            listing.started = self._loop.time()
            listing.reading = self._spawn(self._read(kind, listing))
        return listing.reading

    async def tool(self, name: str, *, fresh: bool = False) -> Tool | None:
        """A tool by its own name. `fresh` asks the upstream now, which also proves that the connection works."""
        if (fresh or name not in self.tools) and (why := await asyncio.shield(self.refresh(TOOLS))):
            raise NotSent(why)
        return self.tools.get(name)

    def retire(self) -> None:
        """Stop once the open requests are answered."""
        self.retired = True
        self._cancel_retry()
        if self.connection:
            self.connection.peer.disconnect("the configuration changed", fail_open=False)

    @property
    def stopped(self) -> bool:
        return not (self._peers or self._tasks)

    async def close(self) -> None:
        self.retired = True
        self._cancel_retry()
        await asyncio.gather(*(peer.close() for peer in self._peers))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def notified(self, method: str, params: Json | None) -> None:
        for kind, listing in self.listings.items():
            if method == kind.changed:
                self._outdate(kind, listing)

    async def asked(self, method: str, params: Json | None, callers: list[Caller | None]) -> Json:
        return {"result": {}} if method == "ping" else failure(METHOD_NOT_FOUND, "Method not found")

    def disconnected(self, peer: Peer, why: str) -> None:
        if self.connection is None or self.connection.peer is not peer:
            return
        self.connection = None
        self._spawn(self._close_when_idle(peer))
        if self._loop.time() - self._connected_at > LAST_RETRY_SECONDS:
            self._retry_seconds = FIRST_RETRY_SECONDS
        self._failed(why)

    async def _connect(self) -> Connection | str:
        self._cancel_retry()
        self._declared = relayed(self._audience.capabilities, self.spec.relay)
        try:
            connection = await dial(self.name, self.spec, self, self._declared)
        except UpstreamError as error:
            self._failed(str(error))
            return str(error)
        finally:
            self._connecting = None
        if self.error:
            log.info("upstream %s is back", self.name)
        self.connection, self.error, self._connected_at = connection, None, self._loop.time()
        self._peers.add(connection.peer)
        if connection.peer.gone:
            self.disconnected(connection.peer, connection.peer.gone)
        elif self.retired:
            self._loop.call_later(self._patience, self.retire)  # after the request that asked for it
        else:
            for kind, listing in self.listings.items():
                if listing.reading is None:
                    self._outdate(kind, listing)
        return connection

    def _outdate(self, kind: Kind, listing: Listing) -> None:
        listing.fresh_until, listing.outdated = 0, True
        if listing.items is not None or listing.missed:
            self.refresh(kind)

    def _failed(self, why: str) -> None:
        if self.retired:
            return
        if why != self.error:
            log.warning("upstream %s is unavailable: %s", self.name, why)
        self.error = why
        self._cancel_retry()
        self._retry = self._loop.call_later(self._retry_seconds, lambda: self._spawn(self._reconnect()))
        self._retry_seconds = min(self._retry_seconds * 2, LAST_RETRY_SECONDS)

    def _cancel_retry(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None

    async def _reconnect(self) -> None:
        with suppress(UpstreamError):
            await self.connect()

    async def _close_when_idle(self, peer: Peer) -> None:
        while peer.busy:
            await asyncio.sleep(0.05)
        await peer.close()
        self._peers.discard(peer)

    async def _read(self, kind: Kind, listing: Listing) -> str | None:
        async def ask(params: Json) -> Json:
            meta = {CLIENT_CAPABILITIES_META_KEY: self._declared}
            return await self.request(Outbound(kind.method, {**params, "_meta": meta}, fresh=True), self._patience)

        try:
            connection = await self.connect()
            for _ in range(3):
                listing.outdated = False
                offered = kind is TOOLS or kind.capability in connection.capabilities
                items, life = await read_pages(kind, ask) if offered else ([], 0)
                if not listing.outdated:
                    break
        except UpstreamError as error:
            listing.missed = True
            return str(error)
        finally:
            listing.reading = None
        listing.fresh_until = self._loop.time() + life
        if items != listing.items:
            self._replace(kind, listing, items)
        return None

    def _replace(self, kind: Kind, listing: Listing, items: list[Json]) -> None:
        news = listing.items is not None or (listing.missed and items)
        listing.items = items
        if kind is TOOLS:
            # Tasks are answered by the proxy and never offered upstream, so how a tool supports them is left out.
            definitions = [{key: value for key, value in item.items() if key != "execution"} for item in items]
            self.tools = {it["name"]: self._tool(it) for it in definitions}
        if news:
            self._audience.tell(kind.changed)

    def _tool(self, definition: Json) -> Tool:
        known = self.tools.get(definition["name"])
        return known if known and known.definition == definition else Tool(self.name, definition)

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
