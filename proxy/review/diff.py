"""Line diffs that take bounded work, whatever the texts."""

from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import Any

import msgspec

STEPS = 2_000_000


class _Matcher(SequenceMatcher[str]):
    """difflib is cubic at worst. Once the steps are spent, what is left shows as removed and added whole."""

    b2j: dict[str, list[int]]  # difflib's own index of where each line occurs

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._cost = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in before)]
        self._steps = STEPS

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        cost = self._cost[-1 if ahi is None else ahi] - self._cost[alo]
        if cost > self._steps:
            return Match(alo, blo, 0)
        self._steps -= cost
        return super().find_longest_match(alo, ahi, blo, bhi)


def diff(before: Any, after: Any) -> list[str]:
    """The hunks of a unified diff. Anything but text is compared as indented JSON."""
    old, new = _lines(before), _lines(after)
    if all(side[-1] == "" and len(side) > 1 for side in (old, new) if side):
        old, new = old[:-1], new[:-1]  # a last line break that neither side lacks is not a line
    lines = []
    for hunk in _Matcher(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@")
        for kind, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if kind == "equal" else "-") + line for line in old[old_start:old_end]]
            if kind != "equal":
                lines += ["+" + line for line in new[new_start:new_end]]
    return lines


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    text = value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode()
    return text.split("\n")
