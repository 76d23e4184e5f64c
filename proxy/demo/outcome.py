"""What a case did, beside what it had to do."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Outcome:
    name: str
    title: str
    events: list[str] = field(default_factory=list)
    ended_by: str = ""
    notes: list[str] = field(default_factory=list)
    exhibit: str = ""
    observed: dict[str, Any] = field(default_factory=dict)
    mismatches: list[str] = field(default_factory=list)

    def expect(self, what: str, observed: Any, expected: Any) -> None:
        self.observed[what] = observed
        if observed != expected:
            self.mismatches.append(f"{what}: expected {expected!r}, got {observed!r}")
