"""One agent's clients, as its upstreams see them: what they can be asked, and who wants to be told what."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from proxy.wire.inbound import Session
from proxy.wire.messages import Json, object_at

# What an upstream may ask of a client: the capability that each method needs, and its known parts.
QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
_PARTS = {"elicitation": ("form", "url"), "sampling": ("tools", "context"), "roots": ("listChanged",)}


def relayed(capabilities: Json, relay: Collection[str]) -> Json:
    """The client capabilities that an upstream is offered."""
    return {name: value for name, value in capabilities.items() if name == "elicitation" or name in relay}


@dataclass(eq=False)
class Listener:
    """A session, or a `subscriptions/listen` request."""

    notify: Callable[[str, Json | None], None]
    methods: Collection[str]
    uris: set[str] = field(default_factory=set)


class Audience:
    def __init__(self) -> None:
        self.listeners: dict[object, Listener] = {}
        # A handshake declares capabilities once for all who share the connection, so it gets what any of them has.
        self.capabilities: Json = {}
        self._last_offer: Json = {}

    def offer(self, capabilities: Json) -> None:
        if capabilities == self._last_offer:
            return
        self._last_offer = capabilities
        merged = dict(self.capabilities)
        for name, parts in _PARTS.items():
            if name in capabilities:
                offered = {part: value for part, value in object_at(capabilities, name).items() if part in parts}
                if name == "elicitation" and merged.get(name, offered) != offered and not (offered and merged[name]):
                    offered = {"form": {}, **offered}  # an empty capability means forms
                merged[name] = offered | merged.get(name, {})
        if merged != self.capabilities:
            self.capabilities = merged

    def tell(self, method: str, params: Json | None = None) -> None:
        for listener in self.listeners.values():
            if method in listener.methods:
                listener.notify(method, params)

    def sessions(self) -> list[Session]:
        return [key for key in self.listeners if isinstance(key, Session)]
