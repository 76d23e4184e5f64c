"""A modern upstream's `input_required`: checked for any client, and turned into requests for an older one."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from mcp_types import INTERNAL_ERROR, URL_ELICITATION_REQUIRED

from proxy.upstreams.audience import QUESTIONS
from proxy.wire.inbound import Request
from proxy.wire.messages import Json, failure, object_at

MAX_ROUNDS = 32
INPUT_REQUIRED = "input_required"


def input_required(questions: Json, state: str | None = None) -> Json:
    result: Json = {"resultType": INPUT_REQUIRED, "inputRequests": questions}
    return {"result": result | {"requestState": state} if state else result}


def vetted(reply: Json, request: Request, offered: Json) -> Json:
    """The reply, unless it asks the client for something that the upstream was not offered."""
    result = reply.get("result")
    if result is None:
        # The older way to ask for a visit to a URL, which the modern era forbids.
        visits = object_at(reply["error"], "data").get("elicitations")
        if reply["error"].get("code") == URL_ELICITATION_REQUIRED and not request.session and isinstance(visits, list):
            questions = {str(n): {"method": "elicitation/create", "params": it} for n, it in enumerate(visits)}
            return vetted(input_required(questions), request, offered)
        return reply
    kind = result.get("resultType", "complete")
    if kind == "complete":
        return reply
    if kind != INPUT_REQUIRED:
        return failure(INTERNAL_ERROR, "The upstream gave a kind of result that it was not offered.")
    for question in object_at(result, "inputRequests").values():
        method = question.get("method") if isinstance(question, dict) else None
        if not isinstance(method, str) or QUESTIONS.get(method) not in offered:
            text = f"The upstream asked for {str(method)[:100]}, which the client lacks or `relay` does not list."
            return failure(INTERNAL_ERROR, text)
    return reply


async def to_completion(request: Request, attempt: Callable[[], Awaitable[Json]]) -> Json:
    """Make an older client's request until it is complete. Every attempt passes the gate."""
    for _ in range(MAX_ROUNDS):
        reply = await attempt()
        result = reply.get("result")
        if result is None or result.get("resultType") != INPUT_REQUIRED:
            return reply
        questions = object_at(result, "inputRequests")
        answers = await asyncio.gather(*(request.ask(it["method"], _for_handshake(it)) for it in questions.values()))
        if refusal := next((answer for answer in answers if "error" in answer), None):
            return refusal
        params = {key: value for key, value in request.params.items() if key not in ("inputResponses", "requestState")}
        if questions:
            params["inputResponses"] = {key: it["result"] for key, it in zip(questions, answers, strict=True)}
        else:
            await asyncio.sleep(0.25)  # it asked for nothing but another try
        if "requestState" in result:
            params["requestState"] = result["requestState"]
        request.params = params
    return failure(INTERNAL_ERROR, f"The upstream still asked for input after {MAX_ROUNDS} rounds.")


def _for_handshake(question: Json) -> Json:
    params = object_at(question, "params")
    return {"elicitationId": secrets.token_hex(8), **params} if params.get("mode") == "url" else params
