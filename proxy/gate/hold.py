"""Making a packet of a judged call."""

from typing import Any

from policy_rules import ExpressionError, Plan, Terms
from proxy.gate.call import Call, Judgement
from proxy.gate.history import Ruling, spend
from proxy.upstreams.tool import fingerprint
from store import packets
from store.canonical import call_key, sha256
from store.journal import Transaction
from store.packets import Packet
from store.payloads import Payload


async def hold(
    tx: Transaction,
    call: Call,
    ruling: Ruling,
    terms: Terms,
    *,
    earlier: str | None,
    packet_id: str | None = None,
    expires_at: int | None = None,
    **context: Any,
) -> Packet:
    judgement = ruling.judgement
    plan, decision = judgement.plan, judgement.decision
    subject = _subject(judgement)
    unordered = list(plan.entry.unordered)
    draft = Packet(
        id=packet_id or packets.new_id(),
        tenant=tx.tenant,
        agent=call.agent,
        holder=call.holder,
        on_behalf_of=call.person or judgement.config.policy.spec.agents[call.agent].on_behalf_of,
        run=call.run,
        workspace=call.workspace,
        tool=plan.tool,
        risk=plan.risk,
        call_key=call_key(tx.tenant, call.agent, plan.tool, call.arguments, unordered, call.holder),
        subject_key=_subject_key(plan, subject),
        unordered=unordered,
        terms=terms.to_json(),
        send=terms.send,
        policy_fingerprint=plan.fingerprint,
        tool_fingerprint=fingerprint(call.tool.definition, call.upstream.spec),
        earlier=earlier,
        created_at=tx.now,
        expires_at=expires_at or tx.now + round(terms.expires * 1000),
        reason=decision.reason,
        detail={"rule": decision.rule} if decision.rule else {},
    )
    shown = _context(call, judgement, subject) | ruling.shown(call) | context
    packet = await packets.create(tx, draft, Payload(call.arguments, judgement.facts, shown))
    await spend(tx, call, ruling, packet)
    return packet


def _subject(judgement: Judgement) -> str | None:
    try:
        return judgement.plan.subject(judgement.scope)
    except ExpressionError:
        return None


def _subject_key(plan: Plan, subject: str | None) -> str | None:
    if subject is not None:
        return sha256([subject])
    # With no subject, calls that check facts take turns per tool, or each could pass on what the other changes.
    return sha256(plan.tool) if plan.facts else None


def _context(call: Call, judgement: Judgement, subject: str | None) -> dict[str, Any]:
    """What the card needs of the policy, which may have changed by the time that someone looks."""
    plan, decision, policy = judgement.plan, judgement.decision, judgement.config.policy
    sources = [(fact, policy.entry(fact.tool)) for fact in plan.facts]
    return {
        "why": {"reason": decision.reason, "rule": decision.rule, "message": decision.message},
        "policy_version": policy.spec.policy_version,
        "summary": plan.entry.summary,
        "subject": subject,
        "compare": plan.compare(judgement.scope, judgement.facts),
        "recipients": judgement.scope.recipients,
        "paths": judgement.scope.paths,
        "facts": {
            fact.name: {"tool": fact.tool, "field": fact.field, "untrusted": not entry or "untrusted" in entry.labels}
            for fact, entry in sources
        },
        "definition": call.tool.definition,
        "labels": list(plan.entry.labels),
        "edited": [],
    }
