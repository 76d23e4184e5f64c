"""What `second-key check` finds under `notify`. It sends nothing."""

from policy_rules import Problem
from policy_rules.errors import suggest
from policy_rules.people import known_roles
from proxy.config import Config
from proxy.config.targets import AppriseSpec, resolve_target


def notify_problems(config: Config) -> list[Problem]:
    problems: list[Problem] = []
    held = {role for reviewer in config.policy.spec.reviewers.values() for role in reviewer.roles}
    if config.sign_in and config.sign_in.roles_claim:
        held = known_roles(config.policy.spec)
    for name, entry in config.notify.items():
        if isinstance(spec := resolve_target(name, entry, problems), AppriseSpec):
            from proxy.review.notify.services import Service

            if problem := Service(spec).problem:
                message = f"{name} cannot be notified: {problem}; compare it with Apprise's page on that service"
                problems.append(Problem(("notify", name, "apprise"), message))
        for role in entry.roles:
            if role not in held:
                message = f'no reviewer has the role "{role}"; {suggest(role, held) if held else "give it to one"}'
                problems.append(Problem(("notify", name, "roles"), message, warning=True))
    return problems
