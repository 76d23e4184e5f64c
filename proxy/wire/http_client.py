"""An upstream that is reached over Streamable HTTP."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from mcp_types import INTERNAL_ERROR
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from yarl import URL

from proxy.wire.framing import Events, Oversize
from proxy.wire.messages import IMPLEMENTATION, MAX_MESSAGE_BYTES, Json, encode, failure
from proxy.wire.peer import Lost, NotSent, Peer, UpstreamError

CONNECT_SECONDS = 10
_POST = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
_GET = {"accept": "text/event-stream"}


class Web:
    """HTTP requests to one origin, with failures sorted into `NotSent` and `Lost`."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self.url = URL(url)
        self._headers = {"user-agent": "{name}/{version}".format(**IMPLEMENTATION)}
        self._headers |= {name.lower(): value for name, value in headers.items()}
        self._clients: dict[bool, aiohttp.ClientSession] = {}

    @asynccontextmanager
    async def request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None = None, fresh: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # The text of an aiohttp error may hold the URL, and the URL a secret, so only its kind is passed on.
        try:
            async with self._client(fresh).request(
                method, url, data=body, headers=self._headers | dict(headers), allow_redirects=False
            ) as response:
                if response.status == 401:
                    raise NotSent("it refused the proxy's credentials (HTTP 401)")
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotSent(f"it cannot be reached ({type(error).__name__})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Lost(f"the connection to it broke ({type(error).__name__})") from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    def _client(self, fresh: bool) -> aiohttp.ClientSession:
        """`fresh` gives a new connection: on a kept one that the server has just closed, the outcome is unknown."""
        if fresh not in self._clients:
            # Common servers drop an idle connection after 5 s.
            keeping: dict[str, Any] = {"force_close": True} if fresh else {"keepalive_timeout": 4}
            self._clients[fresh] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, **keeping),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._clients[fresh]


class StreamableHttp:
    def __init__(self, web: Web) -> None:
        self._web = web
        self._url = web.url
        self._session: dict[str, str] = {}  # the headers that a handshake gave
        self._modern = True
        self._negotiated = False

    async def open(self, peer: Peer) -> None:
        self._peer = peer

    def negotiated(self, version: str) -> None:
        self._negotiated = True
        self._modern = version in MODERN_PROTOCOL_VERSIONS
        if not self._modern:
            self._session["mcp-protocol-version"] = version
            self._peer.spawn(self._listen())

    def cancels_by_message(self) -> bool:
        return not self._modern

    async def send(self, message: Json, headers: Mapping[str, str] | None, fresh: bool) -> None:
        number = message.get("id") if "method" in message else None
        events = None
        all_headers = {**_POST, **self._session, **(headers or {})}
        try:
            async with self._web.request("POST", self._url, all_headers, encode(message), fresh) as response:
                moved = response.status >= 300 and self._moved_or_refused(response)
                if message.get("method") == "initialize" and "mcp-session-id" in response.headers:
                    self._session["mcp-session-id"] = response.headers["mcp-session-id"]
                if number is not None and not moved:
                    if response.headers.get("content-type", "").startswith("text/event-stream"):
                        await self._read_events(response, events := Events(), number)
                    else:
                        await self._read_body(response, number)
        except NotSent as error:
            self._peer.disconnect(str(error), fail_open=False)
            raise
        except Lost:
            if events is None or (self._peer.awaits(number) and not events.last_id):
                raise
        if moved:
            await self.send(message, headers, fresh)
        elif self._peer.awaits(number):
            await self._resume(events, number)

    async def close(self) -> None:
        if "mcp-session-id" in self._session:
            with suppress(UpstreamError, TimeoutError):
                async with asyncio.timeout(1), self._web.request("DELETE", self._url, self._session):
                    pass
        await self._web.close()

    def _moved_or_refused(self, response: aiohttp.ClientResponse) -> bool:
        if response.status in (400, 404) and "mcp-session-id" in self._session:
            # The specification says 404 for a session that is gone; widely used servers say 400.
            raise NotSent("it no longer knows the session")
        if response.status in (307, 308) and not self._negotiated and self._url is self._web.url:
            # Once, as from /mcp to /mcp/, and never to another origin, which would get the credentials.
            target = self._url.join(URL(response.headers.get("location", "")))
            if target.is_absolute() and target.origin() == self._url.origin():
                self._url = target
                return True
        return False

    async def _read_body(self, response: aiohttp.ClientResponse, number: object) -> None:
        body = bytearray()
        while len(body) <= MAX_MESSAGE_BYTES and not response.content.at_eof():
            body += await response.content.readany()
        if len(body) > MAX_MESSAGE_BYTES:
            self._peer.receive(Oversize(), number)
        elif response.status == 200 or b'"jsonrpc"' in body:
            self._peer.receive(bytes(body), number)
        elif 300 <= response.status < 500:
            text = f"The upstream answered HTTP {response.status}."
            self._peer.settle(number, failure(INTERNAL_ERROR, text, {"http_status": response.status}))
        else:
            raise Lost(f"it answered HTTP {response.status}")

    async def _read_events(self, response: aiohttp.ClientResponse, events: Events, number: object) -> None:
        async for chunk in response.content.iter_any():
            for event in events.feed(chunk):
                if event.name == b"message":
                    self._peer.receive(event.data, number)
            if number is not None and not self._peer.awaits(number):
                break
        if not response.content.at_eof():
            with suppress(TimeoutError):  # a stream that is read to its end leaves a connection to use again
                await asyncio.wait_for(response.content.readany(), 0.02)

    async def _resume(self, events: Events | None, number: object) -> None:
        """A handshake-era server may end a stream early and have the client come back for the rest."""
        while self._peer.awaits(number):
            if self._modern or events is None or events.last_id is None:
                raise Lost("it closed the stream without a reply")
            await asyncio.sleep(max(events.retry_seconds, 0.05))
            try:
                if await self._get(events, number) != 200:
                    raise Lost("it closed the stream without a reply")
            except NotSent as error:
                raise Lost(str(error)) from None  # the request itself did leave

    async def _listen(self) -> None:
        """The session's stream of messages that belong to no request, where the server has one."""
        events, had_one = Events(), False
        while not self._peer.gone:
            try:
                if await self._get(events, None) != 200:
                    if had_one:
                        self._peer.disconnect("it no longer knows the session", fail_open=False)
                    return
            except NotSent as error:
                if had_one:
                    self._peer.disconnect(str(error), fail_open=False)
                return
            except Lost:
                pass
            had_one = True
            await asyncio.sleep(max(events.retry_seconds, 0.5))

    async def _get(self, events: Events, number: object) -> int:
        headers = _GET | self._session | ({"last-event-id": events.last_id} if events.last_id else {})
        async with self._web.request("GET", self._url, headers) as response:
            if response.status == 200:
                events.restart()
                await self._read_events(response, events, number)
            return response.status
