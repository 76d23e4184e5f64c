"""A server's error may repeat what the server was given."""

from proxy.config.upstream import UpstreamSpec

SHORTEST = 6


def without_secrets(text: str, spec: UpstreamSpec) -> str:
    values = [value for _, value in (*spec.env, *spec.headers)] + [spec.url or ""]
    for secret in sorted({part for value in values for part in (value, *value.split())}, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, "[hidden]")
    return text
