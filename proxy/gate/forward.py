"""Relaying a client's request to an upstream, and the upstream's questions back, between any two eras."""

from time import perf_counter

from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    INVALID_PARAMS,
    LOG_LEVEL_META_KEY,
)

from proxy.gate.call import Parts
from proxy.gate.callers import ClientCaller, log_level
from proxy.gate.parking import Parking
from proxy.gate.results import OWN_PREFIX
from proxy.gate.rounds import vetted
from proxy.upstreams.audience import LEVELS, relayed
from proxy.upstreams.upstream import Upstream
from proxy.wire.connection import Connection, Outbound
from proxy.wire.inbound import Request
from proxy.wire.messages import Json, failure

_READ_BY_THE_GATE = ("name", "arguments", "uri", "_meta")


def ambiguous_key(params: Json) -> str | None:
    """A key that a server which ignores letter case would read in place of the one that the gate judged."""
    for key in params:
        if key not in _READ_BY_THE_GATE and key.casefold() in _READ_BY_THE_GATE:
            return key
    return None


class Forwarder:
    def __init__(self, parts: Parts) -> None:
        self._latency = parts.meters.latency
        self._tracing = parts.tracing
        self._parking = Parking()

    async def forward(
        self, request: Request, upstream: Upstream, params: Json, headers: dict[str, str] | None = None
    ) -> Json:
        """Send `params`, which the caller gives up, as the request's own."""
        connection = await upstream.connect()
        params["_meta"] = {key: value for key, value in request.meta.items() if not key.startswith(OWN_PREFIX)}
        started = perf_counter()
        try:
            if self._tracing is None:
                return await self._exchange(request, upstream, connection, params, headers)
            with self._tracing.sending(request.method, upstream.name) as trace:
                params["_meta"] |= trace
                return await self._exchange(request, upstream, connection, params, headers)
        finally:
            self._latency[upstream.name].add(perf_counter() - started)

    async def _exchange(
        self, request: Request, upstream: Upstream, connection: Connection, params: Json, headers: dict[str, str] | None
    ) -> Json:
        offered, meta = relayed(request.capabilities, upstream.spec.relay), params["_meta"]
        params.pop("task", None)
        if connection.modern:
            meta[CLIENT_CAPABILITIES_META_KEY] = offered
            if request.session and request.session.info:
                meta[CLIENT_INFO_META_KEY] = request.session.info
            if request.session and "logging" in connection.capabilities:
                meta[LOG_LEVEL_META_KEY] = log_level(request)
        elif not request.session:
            if (level := log_level(request)) in LEVELS:
                await upstream.feed.want_logs(connection, level)
            params.pop("inputResponses", None)
            if (state := params.pop("requestState", None)) is not None:
                parked = self._parking.take(state, request)
                if parked is None:
                    return failure(INVALID_PARAMS, "This requestState is unknown, used, expired or another call's.")
                return await self._parking.attend(parked, request)
            if offered:
                return await self._parking.begin(request, upstream, Outbound(request.method, params, None, headers))
        outbound = Outbound(request.method, params, ClientCaller(request), headers)
        return vetted(await upstream.request(outbound, upstream.spec.timeout, connection), request, offered)
