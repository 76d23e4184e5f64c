"""Resources, prompts and completion. Reading one passes the same gate as a tool call, but can never be held."""

from collections.abc import Awaitable, Callable

from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from proxy.gate import replies
from proxy.gate.admit import Gate, Held
from proxy.gate.call import UNCLASSIFIED, Blocked, Call, Parts, unavailable
from proxy.gate.forward import Forwarder
from proxy.gate.results import without_own_keys
from proxy.upstreams.listing import PROMPTS, Kind
from proxy.upstreams.resources import owner_of
from proxy.upstreams.roster import Named
from proxy.upstreams.tool import Tool
from proxy.upstreams.upstream import Upstream
from proxy.wire.eras import RESOURCE_NOT_FOUND
from proxy.wire.inbound import Request
from proxy.wire.messages import Json, failure, object_at
from proxy.wire.peer import Lost, NotSent, UpstreamError

READ = "resources/read"
GET = "prompts/get"
PAGE = 1000
_NOT_INPUT = ("_meta", "inputResponses", "requestState")


class Context:
    def __init__(self, parts: Parts, gate: Gate, forwarder: Forwarder) -> None:
        self._live = parts.live
        self._pool = parts.pool
        self._gate = gate
        self._forwarder = forwarder

    async def list(self, kind: Kind, request: Request, run: str) -> Json:
        roster, cursor = self._pool.roster(request.agent), request.params.get("cursor")
        if cursor is None:
            await roster.gather(kind)
        elif not (isinstance(cursor, str) and cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            return failure(INVALID_PARAMS, "This cursor is not one that Second Key gave.")
        usable = [it for it in roster.upstreams if self._usable(request, it, GET if kind is PROMPTS else READ)]
        if kind is PROMPTS:
            items = [{**it.item, "name": name} for name, it in roster.listed(kind).items() if it.upstream in usable]
        else:
            merged: Json = {}
            for upstream in usable:
                for item in upstream.listings[kind].items or ():
                    merged.setdefault(item[kind.identity], item)
            items = list(merged.values())
        end = int(cursor or 0) + PAGE
        result: Json = {kind.field: items[end - PAGE : end]}
        if end < len(items):
            result["nextCursor"] = str(end)
        return {"result": result if request.session else result | {"ttlMs": roster.life(kind)}}

    async def read(self, request: Request, run: str) -> Json:
        params = dict(request.params)
        return await self.as_read(
            request, run, params, lambda upstream: self._forwarder.forward(request, upstream, params)
        )

    async def as_read(
        self, request: Request, run: str, params: Json, act: Callable[[Upstream], Awaitable[Json]]
    ) -> Json:
        """Do something with a resource, if reading it is allowed."""
        if not isinstance(uri := params.get("uri"), str):
            return failure(INVALID_PARAMS, f"{request.method} needs a uri.")
        if (upstream := await owner_of(self._pool.roster(request.agent), uri)) is None:
            await self._gate.refuse(request.agent, READ, UNCLASSIFIED)
            return failure(RESOURCE_NOT_FOUND, "Resource not found", {"uri": uri})
        return await self._admit(
            request, run, upstream, Tool(upstream.name, {"name": READ}), params, lambda: act(upstream)
        )

    async def get(self, request: Request, run: str) -> Json:
        prompt = await self._prompt(request, request.params.get("name"))
        if not isinstance(prompt, Named):
            return prompt
        declared = prompt.item.get("arguments")
        # As a schema, so that the gate refuses an argument which differs from a declared one only by case.
        names = [it.get("name") for it in declared if isinstance(it, dict)] if isinstance(declared, list) else []
        arguments = {"type": ["object", "null"], "properties": {name: {} for name in names if isinstance(name, str)}}
        tool = Tool(prompt.upstream.name, {"name": GET, "inputSchema": {"properties": {"arguments": arguments}}})
        params = {**request.params, "name": prompt.own_name}
        return await self._admit(
            request,
            run,
            prompt.upstream,
            tool,
            params,
            lambda: self._forwarder.forward(request, prompt.upstream, params),
        )

    async def complete(self, request: Request, run: str) -> Json:
        ref = dict(object_at(request.params, "ref"))
        upstream: Upstream | None = None
        if ref.get("type") == "ref/prompt":
            prompt = await self._prompt(request, ref.get("name"))
            if not isinstance(prompt, Named):
                return prompt
            upstream, ref["name"] = prompt.upstream, prompt.own_name
        elif ref.get("type") == "ref/resource" and isinstance(ref.get("uri"), str):
            upstream = await owner_of(self._pool.roster(request.agent), ref["uri"])
        if upstream is None or not self._usable(request, upstream, GET if ref["type"] == "ref/prompt" else READ):
            return failure(INVALID_PARAMS, "The ref names no prompt or resource template that is listed.")
        try:
            return without_own_keys(await self._forwarder.forward(request, upstream, {**request.params, "ref": ref}))
        except UpstreamError as error:
            return failure(INTERNAL_ERROR, unavailable(upstream.name, error).message)

    async def _prompt(self, request: Request, name: object) -> Named | Json:
        roster = self._pool.roster(request.agent)
        if not isinstance(name, str):
            return failure(INVALID_PARAMS, f"{request.method} needs a prompt's name.")
        try:
            prompt = roster.known(PROMPTS, name) or await roster.find(PROMPTS, name)
        except NotSent as error:
            return replies.as_error(replies.blocked(Blocked("upstream_unavailable", f"{error}.")))
        return prompt or failure(INVALID_PARAMS, f"Unknown prompt: {name[:200]}")

    async def _admit(
        self,
        request: Request,
        run: str,
        upstream: Upstream,
        tool: Tool,
        params: Json,
        act: Callable[[], Awaitable[Json]],
    ) -> Json:
        arguments = {key: value for key, value in params.items() if key not in _NOT_INPUT}
        call = Call(request.agent, run, self._pool.workspace, upstream, tool, arguments)
        admission = await self._gate.admit(call, lambda _: act(), can_hold=False)
        if isinstance(admission, dict):
            return admission
        if isinstance(admission, Held):  # only if the upstream also has a tool of this method's name
            admission = UNCLASSIFIED
        return replies.as_error(
            replies.lost(upstream.name, admission) if isinstance(admission, Lost) else replies.blocked(admission)
        )

    def _usable(self, request: Request, upstream: Upstream, method: str) -> bool:
        plan = self._live.config.policy.plan(request.agent, f"{upstream.name}.{method}")
        return plan is not None and not plan.only_denied
