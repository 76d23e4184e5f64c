CREATE TABLE sessions (
    cookie_hash TEXT   PRIMARY KEY,
    tenant      TEXT   NOT NULL,
    reviewer    TEXT   NOT NULL,
    credential  TEXT   NOT NULL,
    key_hash    TEXT,
    expires_at  BIGINT NOT NULL
);

-- Partial, so that an allowed call's events never enter it.
CREATE INDEX events_blocked ON events (tenant, seq) WHERE event = 'blocked';
