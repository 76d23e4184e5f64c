"""Where notifications go, with the variables filled in. No message here quotes a URL or a secret."""

import base64
from dataclasses import dataclass, field
from importlib.util import find_spec

from policy_rules import KeyPath, Problem
from proxy.config.notify import Notify
from proxy.config.settings import check_http_url
from proxy.config.variables import expand

SHORTEST_KEY = 24
_NO_APPRISE = "Apprise is not installed; it is the `notify` extra, so install Second Key as '.[notify]'"


@dataclass(frozen=True, slots=True)
class WebhookSpec:
    url: str = field(repr=False)
    key: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class AppriseSpec:
    url: str = field(repr=False)


TargetSpec = WebhookSpec | AppriseSpec


def resolve_target(name: str, entry: Notify, problems: list[Problem]) -> TargetSpec | None:
    """None if it added to `problems`."""
    at = ("notify", name)
    if entry.webhook and entry.secret:
        return resolve_webhook(entry.webhook, entry.secret, at, problems)
    known = len(problems)
    url = expand(entry.apprise or "", (*at, "apprise"), None, problems).strip()
    if len(problems) == known and "://" not in url:
        problems.append(Problem((*at, "apprise"), "this is not an Apprise URL; write one such as slack://..."))
    if find_spec("apprise") is None:
        problems.append(Problem((*at, "apprise"), _NO_APPRISE))
    return AppriseSpec(url) if len(problems) == known else None


def resolve_webhook(url: str, secret: str, at: KeyPath, problems: list[Problem]) -> WebhookSpec | None:
    """From the keys `webhook` and `secret` of the section `at`. None if it added to `problems`."""
    known = len(problems)
    url = expand(url, (*at, "webhook"), None, problems)
    secret = expand(secret, (*at, "secret"), None, problems)
    if len(problems) > known:
        return None
    try:
        check_http_url(url)
    except ValueError as error:
        problems.append(Problem((*at, "webhook"), f"the webhook is not valid; {error}"))
    if len(key := _key(secret)) < SHORTEST_KEY:
        remedy = f"write whsec_ and then at least {SHORTEST_KEY} random bytes in base64"
        problems.append(Problem((*at, "secret"), f"the secret is not valid; {remedy}"))
    return WebhookSpec(url, key) if len(problems) == known else None


def _key(secret: str) -> bytes:
    text = secret.strip().removeprefix("whsec_")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""
