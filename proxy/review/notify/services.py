"""Slack, Teams, mail and the rest, through Apprise. Everything here blocks, importing it included."""

import logging

import apprise

from proxy.config.targets import AppriseSpec

# Their lines quote URLs, which hold the tokens.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Service:
    def __init__(self, spec: AppriseSpec) -> None:
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Second Key", async_mode=False))
        self.problem = None if self._apprise.add(spec.url) else "Apprise cannot use its URL"

    def send(self, title: str, body: str) -> str | None:
        """Gives why it failed."""
        if self.problem:
            return self.problem
        # Declared as text, so that Apprise escapes it for a service that reads Markdown or HTML.
        accepted = self._apprise.notify(body, title, body_format=apprise.NotifyFormat.TEXT)
        return None if accepted else "the service could not be reached, or refused the message"
