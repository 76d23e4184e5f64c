"""Deciding the packets that were ticked in the queue: first a look at them all, then the decision."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from proxy.review import bulk
from proxy.review.actions import Approve, Deny, Rejection
from proxy.review.decisions import objection
from proxy.review.listing import as_of, briefs
from proxy.review.pages.visit import Visit
from store import packets


async def decide(visit: Visit) -> Response:
    desk, decision, note = visit.desk, visit.field("decision"), visit.note
    digests = dict(str(ticked).partition(":")[::2] for ticked in visit.form.getlist("packet"))
    if decision not in ("approve", "deny") or len(digests) > bulk.MOST or "\0" in "".join(digests):
        raise HTTPException(400, f"Approve or deny up to {bulk.MOST} packets at a time. Nothing was done.")
    found = [packet for packet_id in digests if (packet := await packets.get(desk.journal, packet_id))]
    if not found:
        return RedirectResponse("/", 303)
    actions: dict[str, Approve | Deny] = {
        it.id: Approve(digests[it.id], note) if decision == "approve" else Deny(note, digests[it.id]) for it in found
    }
    now, done = desk.journal.now(), bool(visit.field("confirmed"))
    if done:
        outcomes = await bulk.decide_all(desk, visit.reviewer, actions)
        refused = {it: outcome for it, outcome in outcomes.items() if isinstance(outcome, Rejection)}
        found = [await packets.reread(desk.journal, it.id) for it in found]
    else:
        shared = await bulk.sharing_a_subject(desk.journal, found) if decision == "approve" else set()
        refused = dict.fromkeys(shared, bulk.SHARED_SUBJECT)
        people = await desk.people()
        for it in found:
            if rejection := objection(people, as_of(it, now), visit.reviewer, actions[it.id]):
                refused[it.id] = rejection
    shown = await briefs(desk.journal, found, now)
    return await visit.page(
        "bulk.html",
        decision=decision,
        done=done,
        digests=digests,
        taken=[it for it in shown if it.id not in refused],
        left=[(it, refused[it.id].message) for it in shown if it.id in refused],
    )
