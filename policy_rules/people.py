"""Who is who, and which roles each person holds: by the file, and by what the provider last said of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol

from policy_rules.errors import Problem
from policy_rules.spec import PolicySpec


class Account(Protocol):
    """A person as of their last sign-in at the provider under this name."""

    @property
    def name(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def roles(self) -> Collection[str]: ...
    @property
    def until(self) -> int: ...


def fold(name: str) -> str:
    """Without letter case. Unlike `casefold`, it does not make a k of the Kelvin sign, which would lend out names."""
    return "".join(letter.lower() if letter.lower().upper() == letter else letter for letter in name)


def known_roles(spec: PolicySpec) -> set[str]:
    reviews = [it.review for it in spec.tools.values()] + [it.review for it in spec.rules]
    demanded = {role for review in reviews if review for role in review.roles}
    return demanded.union(*(reviewer.roles for reviewer in spec.reviewers.values()))


def name_problems(spec: PolicySpec) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, reviewer in spec.reviewers.items():
        for alias in (name, *reviewer.known_as):
            if (owner := owners.setdefault(fold(alias), name)) != name:
                message = f'"{alias}" also names {owner}, and one person must not count as two; keep one entry'
                yield Problem(("reviewers", name), message)


class People:
    """`accounts` come newest first. `barred` people hold nothing by the provider's word."""

    def __init__(
        self, spec: PolicySpec, accounts: Iterable[Account] = (), now: int = 0, barred: Iterable[str] = ()
    ) -> None:
        self._spec = spec
        self._now = now
        self._listed = {fold(alias): name for name, it in spec.reviewers.items() for alias in (name, *it.known_as)}
        by_subject: dict[str, list[Account]] = defaultdict(list)
        for account in accounts:
            by_subject[account.subject].append(account)

        # A new address at the provider does not make a new person.
        self._renamed: dict[str, str] = {}
        for group in by_subject.values():
            names = [self._in_file(account.name) for account in group]
            self._renamed |= dict.fromkeys(names, next((it for it in names if it in spec.reviewers), names[0]))

        self._barred = set(map(self.one, barred))
        self._accounts: dict[str, Account] = {}
        for newest, *_ in by_subject.values():
            self._accounts.setdefault(self.one(newest.name), newest)
        self._known = known_roles(spec) if by_subject else set()

    def one(self, name: str) -> str:
        """The one name of the person who goes by this one."""
        name = self._in_file(name)
        return self._renamed.get(name, name)

    def roles(self, name: str, acted_at: int | None = None) -> set[str] | None:
        """The roles that this person holds, or None if they are no reviewer.

        The provider's word is good for new decisions until it lapses. For a vote or a grant, `acted_at` keeps it
        good past that, unless the provider has since said otherwise.
        """
        person = self.one(name)
        account, listed = self._accounts.get(person), self._spec.reviewers.get(person)
        claimed: set[str] = set()
        if account and person not in self._barred and account.until > (self._now if acted_at is None else acted_at):
            claimed = self._known.intersection(account.roles)
        return claimed.union(listed.roles) if listed else claimed or None

    def may_use_provider(self, name: str) -> bool:
        return self.one(name) not in self._barred and self.roles(name) is not None

    def holding(self, acts: Iterable[tuple[str, int]]) -> dict[str, set[str]]:
        """Of those who acted, each with the time: the distinct people who are still reviewers, and their roles."""
        return {self.one(name): roles for name, at in acts if (roles := self.roles(name, at)) is not None}

    def is_requester(self, name: str, agent: str, on_behalf_of: str | None) -> bool:
        """Whether a call is this person's own, by the call itself or by its agent's entry as it is now."""
        entry = self._spec.agents.get(agent)
        return self.one(name) in [self.one(it) for it in (on_behalf_of, entry and entry.on_behalf_of) if it]

    def _in_file(self, name: str) -> str:
        folded = fold(name)
        return self._listed.get(folded, folded)
