"""The terms of a review: who must approve, by when, and when the call is sent."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from policy_rules.spec import Review, Send

DEFAULT_EXPIRY = 24 * 3600.0


@dataclass(frozen=True, slots=True, order=True)
class Demand:
    """`quorum` different people, each with one of `roles`. No roles means any reviewer."""

    quorum: int
    roles: tuple[str, ...]

    def admits(self, roles: Collection[str]) -> bool:
        return not self.roles or any(role in roles for role in self.roles)

    def met_by(self, people: Mapping[str, Collection[str]]) -> bool:
        return sum(map(self.admits, people.values())) >= self.quorum

    def __str__(self) -> str:
        people = "1 reviewer" if self.quorum == 1 else f"{self.quorum} reviewers"
        return f"{people} with the role {' or '.join(self.roles)}" if self.roles else people


@dataclass(frozen=True, slots=True)
class Terms:
    expires: float
    send: Send
    demands: tuple[Demand, ...]

    @classmethod
    def stated(cls, reviews: Iterable[Review | None]) -> "Terms":
        """Merge what is stated. Defaults fill in last, or a rule that is silent on expiry would cut `7d` to a day."""
        given = [review for review in reviews if review]
        demands = {Demand(r.quorum or 1, tuple(sorted(set(r.roles)))) for r in given if r.quorum or r.roles}
        return cls(
            min((review.expires for review in given if review.expires), default=DEFAULT_EXPIRY),
            "on_approval" if {review.send for review in given if review.send} == {"on_approval"} else "on_resume",
            tuple(sorted(demands)) or (Demand(1, ()),),
        )

    def merge(self, other: "Terms") -> "Terms":
        """Terms at least as strict as both."""
        return Terms(
            min(self.expires, other.expires),
            self.send if self.send == other.send else "on_resume",
            tuple(sorted({*self.demands, *other.demands})),
        )

    def met_by(self, people: Mapping[str, Collection[str]]) -> bool:
        """Whether these approvers, given with their roles, meet every demand. One person may count toward several."""
        return all(demand.met_by(people) for demand in self.demands)

    def admits(self, roles: Collection[str]) -> bool:
        return any(demand.admits(roles) for demand in self.demands)

    def to_json(self) -> dict[str, Any]:
        demands = [{"quorum": demand.quorum, "roles": list(demand.roles)} for demand in self.demands]
        return {"expires": self.expires, "send": self.send, "demands": demands}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Terms":
        demands = tuple(Demand(demand["quorum"], tuple(demand["roles"])) for demand in value["demands"])
        return cls(value["expires"], value["send"], demands)
