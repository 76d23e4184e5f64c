"""The shape of an entry under `notify`."""

from pydantic import Field, model_validator

from policy_rules.fields import Duration, Key, OneOrMany, Section, Text


class Notify(Section):
    apprise: Text | None = Field(default=None, repr=False, description="An Apprise URL: Slack, Teams, mail and others.")
    webhook: Text | None = Field(default=None, repr=False, description="A URL that takes signed Standard Webhooks.")
    secret: Text | None = Field(default=None, repr=False, description="The webhook's key: whsec_ and base64.")
    roles: OneOrMany[Key] = Field(default=(), description="Only packets that these roles can decide. Default: all.")
    remind: Duration | None = Field(default=None, gt=0, description="Tell once more if it still waits after this long.")

    @model_validator(mode="after")
    def _one_way(self) -> "Notify":
        if bool(self.apprise) == bool(self.webhook):
            raise ValueError('give either "apprise" or "webhook"')
        if self.webhook and not self.secret:
            raise ValueError('"webhook" needs "secret", the key that signs its messages; add it')
        if self.apprise and self.secret:
            raise ValueError('"secret" does nothing beside "apprise"; remove it')
        return self
