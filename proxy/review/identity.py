"""Who a token belongs to. The configuration holds only hashes."""

import hashlib
import hmac
import secrets
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping

    from policy_rules import Agent, Reviewer
    from proxy.config import Config

PREFIX = "2key_"  # lets secret scanners, and the card's own masking, recognise a token


def new_token() -> str:
    return PREFIX + secrets.token_hex(32)


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()


def reviewer_for(config: "Config", token: str) -> str | None:
    return _owner(config.policy.spec.reviewers, token)


def agent_for(config: "Config", token: str) -> str | None:
    return _owner(config.policy.spec.agents, token)


def _owner(holders: "Mapping[str, Agent | Reviewer]", token: str) -> str | None:
    if not token:
        return None
    given = token_hash(token)
    for name, holder in holders.items():
        if holder.token_sha256 and hmac.compare_digest(holder.token_sha256.lower(), given):
            return name
    return None
