"""`stdio` and `serve`: running the proxy."""

import asyncio
import gc
import logging
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from proxy.cli import common
from proxy.cli.common import BAD_INPUT, ConfigOption, WorkspaceOption, fail, load_config, workspace_of
from proxy.cli.logs import logging_to_stderr

if TYPE_CHECKING:
    from proxy.config import Config
    from proxy.gate.running import Placement, Proxy

log = logging.getLogger(__name__)

GRACE_SECONDS = 10  # for allowed calls that are under way. Approved sends are always waited for

_STOPPING = "the proxy stopped before it answered"

ListenOption = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="In place of `listen` in the file.")]
RunOption = Annotated[str | None, typer.Option("--run", help="A packet is resumed only from the run that made it.")]


def stdio(
    config_file: ConfigOption = None,
    agent: Annotated[str | None, typer.Option(help="Can be left out where there is one.")] = None,
    run: RunOption = None,
    workspace: WorkspaceOption = None,
    listen: ListenOption = None,
) -> None:
    """Run the proxy for the agent client that starts it."""
    from proxy.gate.running import Placement

    config = load_config(config_file)
    agents = list(config.policy.spec.agents)
    if agent is None and len(agents) == 1:
        agent = agents[0]
    if agent not in agents:
        choice = f"pass --agent with one of: {', '.join(agents)}" if agents else "add one under `agents`"
        fail(
            f"{config.path}: " + (f'there is no agent "{agent}"' if agent else "no agent is chosen") + f"; {choice}",
            BAD_INPUT,
        )
    folder = workspace_of(workspace)
    with logging_to_stderr():
        # The upstreams live as long as their one client, as they would without the proxy.
        common.run(_stdio(config, Placement(folder, _address(config, listen), run, folder, idle=None), agent))


def serve(
    config_file: ConfigOption = None,
    run: RunOption = None,
    workspace: WorkspaceOption = None,
    listen: ListenOption = None,
) -> None:
    """Run the shared server: MCP at /mcp, and the review side."""
    from proxy.gate.running import Placement

    config = load_config(config_file)
    placement = Placement(workspace_of(workspace), _address(config, listen), run)
    with logging_to_stderr():
        if not any(agent.token_sha256 for agent in config.policy.spec.agents.values()):
            log.warning("no agent has a token_sha256, so none can connect; `second-key token` makes one")
        if failure := common.run(_serve(config, placement)):
            fail(failure, BAD_INPUT)


def _address(config: "Config", option: str | None) -> tuple[str, int]:
    from proxy.config import parse_listen

    try:
        return parse_listen(option) if option else config.listen
    except ValueError as error:
        fail(f"--listen: {error}", BAD_INPUT)


async def _stdio(config: "Config", placement: "Placement", agent: str) -> None:
    from proxy.gate.running import open_proxy
    from proxy.review.notify.running import notifying
    from proxy.wire.stdio_server import StdioServer

    async def reviews() -> None:
        if failure := await _site(proxy, placement, server.ended, with_mcp=False):
            log.error("%s", failure)

    async with open_proxy(config, placement) as proxy, notifying(proxy.parts, placement.listen):
        server = StdioServer(proxy.front, agent)
        signalled = asyncio.Event()
        _stop_on_signals(server.ended, signalled)
        server.start()
        site = asyncio.create_task(reviews())
        await server.ended.wait()
        proxy.front.stop_waiting()
        # A client that closes standard input signals next, and soon after kills, which would orphan the upstreams.
        endings = [asyncio.create_task(it) for it in (server.quiet(), signalled.wait())]
        await asyncio.wait(endings, timeout=GRACE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        proxy.parts.pool.abandon_relayed(_STOPPING)
        await asyncio.gather(server.stop(0.2), site)


async def _serve(config: "Config", placement: "Placement") -> str | None:
    from proxy.gate.running import open_proxy
    from proxy.review.notify.running import notifying

    stop = asyncio.Event()
    _stop_on_signals(stop)
    async with open_proxy(config, placement) as proxy, notifying(proxy.parts, placement.listen):
        return await _site(proxy, placement, stop, with_mcp=True)


async def _site(proxy: "Proxy", placement: "Placement", stop: asyncio.Event, *, with_mcp: bool) -> str | None:
    """Serve HTTP until `stop`. Gives why it could not, if it could not."""
    from proxy.review.decisions import Desk
    from proxy.review.identity import agent_for
    from proxy.review.site import Site
    from proxy.wire.http_server import McpEndpoint

    async def end_long_requests() -> None:
        await stop.wait()
        proxy.front.stop_waiting()
        endpoint.end_streams()
        await asyncio.sleep(GRACE_SECONDS)
        proxy.parts.pool.abandon_relayed(_STOPPING)

    endpoint = McpEndpoint(proxy.front, lambda token: agent_for(proxy.parts.live.config, token))
    proxy.parts.live.listeners.append(lambda _: endpoint.end_revoked())
    site = Site(Desk(proxy.parts), placement.listen, endpoint if with_mcp else None)
    ending = asyncio.create_task(end_long_requests())
    gc.freeze()  # what start-up made is kept for good, so collections need not look at it
    try:
        await site.serve(stop)
    except OSError as error:
        return "cannot listen on {}:{}: {}".format(*placement.listen, error.strerror)
    finally:
        ending.cancel()
    return None


def _stop_on_signals(*flags: asyncio.Event) -> None:
    def handle(*_: object) -> None:
        for flag in flags:
            loop.call_soon_threadsafe(flag.set)

    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handle)
