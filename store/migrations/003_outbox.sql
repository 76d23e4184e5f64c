-- A target is named as in the configuration. Its address and secret, and the message's text, are never stored.

CREATE TABLE outbox (
    tenant   TEXT   NOT NULL,
    target   TEXT   NOT NULL,
    packet   TEXT   NOT NULL REFERENCES packets (id),
    state    TEXT   NOT NULL,
    sent     BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at   BIGINT,
    PRIMARY KEY (packet, state, target)
);
CREATE INDEX outbox_by_due ON outbox (tenant, target, due_at) WHERE due_at IS NOT NULL;
