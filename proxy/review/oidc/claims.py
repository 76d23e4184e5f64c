"""Reading a person and their roles from verified claims."""

from typing import Any

from policy_rules.people import fold
from proxy.config.oidc import Oidc
from proxy.review.problems import Refusal

LONGEST_NAME = 320


def claim(claims: dict[str, Any], name: str) -> Any:
    """By its whole name, which may be a URL; else by a path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    value: Any = claims
    for step in name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def words(value: object) -> list[str]:
    return [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)]


def person_in(claims: dict[str, Any], oidc: Oidc) -> str | None:
    """None if the claims name nobody. A name that cannot be trusted is refused, since it would lend an identity."""
    if (name := claim(claims, oidc.person_claim)) is None:
        return None
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise Refusal(403, "unusable_name", f"The provider's `{oidc.person_claim}` is not a usable name.")
    if oidc.person_claim == "email":
        verified = claims.get("email_verified", oidc.trust_email)
        if "@" not in name or not (verified is True or verified == "true"):
            raise Refusal(403, "unverified_email", "The provider does not say that this e-mail address is verified.")
    return fold(name)
