"""Opening a connection to the upstream that a specification describes."""

import asyncio

from proxy.config import UpstreamSpec
from proxy.wire.child import Child
from proxy.wire.connection import Connection, negotiate
from proxy.wire.messages import Json
from proxy.wire.peer import Lost, NotSent, Owner, Peer, Transport, UpstreamError

START_SECONDS = 120  # room for a package runner to download the server


async def dial(name: str, spec: UpstreamSpec, owner: Owner, capabilities: Json) -> Connection:
    async def attempt(transport: Transport, probe: bool) -> Connection:
        peer = Peer(name, transport, owner)
        try:
            await transport.open(peer)
            return await negotiate(peer, capabilities, over_http=spec.url is not None, probe=probe)
        except BaseException:
            await peer.close()
            raise

    def transport() -> Transport:
        if spec.url is None:
            return Child(spec.command or "", spec.args, dict(spec.env), spec.cwd)
        from proxy.wire.http_client import StreamableHttp, Web  # aiohttp is slow to import

        return StreamableHttp(Web(spec.url, dict(spec.headers)))

    try:
        async with asyncio.timeout(START_SECONDS):
            try:
                return await attempt(transport(), probe=True)
            except UpstreamError:
                if spec.url is not None:
                    raise
                # Some old servers exit on any request that comes before `initialize`.
                return await attempt(transport(), probe=False)
    except TimeoutError:
        raise NotSent(f"it did not finish starting in {START_SECONDS} s") from None
    except Lost as lost:
        raise NotSent(str(lost)) from None  # only the handshake was sent
