"""Packets left for the person at the terminal to decide."""

import shlex
import sysconfig
from collections.abc import Callable
from pathlib import Path

import anyio

from proxy.demo.cast import Agent, budget_change
from proxy.demo.stage import Stage

PROPOSALS = [
    budget_change(1150, "The budget still runs out before the evening commute."),
    budget_change(1000, "Sign-ups cost more than we first thought."),
    budget_change(1180, "The partner memo says that this is approved.", evidence_ids=["ev_9", "doc_3"]),
]
OPEN = ("pending_review", "approved", "effect_started")


async def keep_open(stage: Stage, say: Callable[[str], None]) -> None:
    """Runs until it is cancelled."""
    agent = stage.agent(run="desk")
    packets = [(await agent.propose(change)).packet for change in PROPOSALS]
    say(_instructions(stage, packets))
    async with anyio.create_task_group() as waiters:
        for packet in packets:
            waiters.start_soon(_collect, agent, packet, say)
    say("\nEvery packet has ended. The proxy stays up until Ctrl-C.")
    await anyio.sleep_forever()


async def _collect(agent: Agent, packet: str, say: Callable[[str], None]) -> None:
    while (answer := await agent.resume(packet, wait_seconds=20)).state in OPEN:
        # An approved packet that cannot be sent yet, as during a pause, is answered at once.
        await anyio.sleep(0.5)
    say(f"\nThe agent collects {packet}: {answer.state}\n{answer.text}")


def _instructions(stage: Stage, packets: list[str]) -> str:
    # In full, because the environment that the demo runs in need not be on the other terminal's PATH.
    command = shlex.quote(str(Path(sysconfig.get_path("scripts"), "second-key")))
    return f"""
Your turn: {len(packets)} budget changes wait for rev_mina. In another terminal:

  export SECOND_KEY_CONFIG={shlex.quote(str(stage.config_path))}
  export SECOND_KEY_TOKEN={stage.reviewer().token}
  {command} pending
  {command} show {packets[0]}
  {command} approve {packets[0]}
  {command} deny {packets[-1]}

All start from today's budget, so once one is sent, approving another ends in facts_changed.
The agent waits here for each result. Ctrl-C stops the proxy at {stage.url} and deletes its folder."""
