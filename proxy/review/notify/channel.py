"""The way to one target. Libraries are imported when a target needs them, and never on the event loop."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from anyio import to_thread

from proxy.config.targets import TargetSpec, WebhookSpec
from proxy.review.notify.message import Message


class Channel(NamedTuple):
    send: Callable[[Message], Awaitable[str | None]]  # gives why it failed, in words that are safe to log
    problem: str | None = None  # why no message can ever be sent


async def open_channel(spec: TargetSpec) -> Channel:
    # Not asyncio's few threads: a silent service would hold up the name look-ups of calls, and the exit.
    return await to_thread.run_sync(_channel, spec, abandon_on_cancel=True)


def _channel(spec: TargetSpec) -> Channel:
    if isinstance(spec, WebhookSpec):
        from proxy.review.notify.webhook import post

        return Channel(lambda message: post(spec, message.id, message.event))
    from proxy.review.notify.services import Service

    service = Service(spec)
    return Channel(
        lambda message: to_thread.run_sync(service.send, message, abandon_on_cancel=True),
        service.problem,
    )
