"""Asking many rules at once whether any of them has something to say.

Entering the evaluator costs far more than a condition does, and most calls meet no rule that denies or reviews.
CEL's `||` is false only if each side is: a side that is true, or cannot be evaluated, leaves every rule to be asked.
"""

from collections.abc import Sequence
from functools import lru_cache

from policy_rules.compiled import CompiledRule
from policy_rules.errors import ExpressionError
from policy_rules.expressions import Bound, Expression, Variables

_TOGETHER = 50


class Screen:
    def __init__(self, rules: Sequence[CompiledRule]) -> None:
        self._all = rules
        self._rest = [rule for rule in rules if not _is_screened(rule)]
        conditions = [_condition(rule) for rule in rules if _is_screened(rule)]
        try:
            self._groups = [_any(*conditions[at : at + _TOGETHER]) for at in range(0, len(conditions), _TOGETHER)]
        except ExpressionError:  # together they are longer or deeper than the evaluator takes
            self._groups, self._rest = [], list(rules)

    def remaining(self, variables: Variables, bound: Bound | None) -> Sequence[CompiledRule]:
        """The rules in their order, leaving out none that matches or cannot be evaluated."""
        for group in self._groups:
            if group.test(variables, bound) is not False:
                return self._all
        return self._rest


def _is_screened(rule: CompiledRule) -> bool:
    return rule.effect != "allow" and bool(rule.spec.when or rule.spec.unless)


def _condition(rule: CompiledRule) -> str:
    """Each part may end in a comment."""
    when = f"({rule.spec.when or 'true'}\n)"
    return f"{when} && !({rule.spec.unless}\n)" if rule.spec.unless else when


@lru_cache(1024)
def _any(*conditions: str) -> Expression:
    return Expression(" || ".join(conditions), condition=True)
