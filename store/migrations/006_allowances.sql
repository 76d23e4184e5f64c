-- What calls have added to limits. An amount is split in two integers, so that SQL can add it up exactly.
CREATE TABLE charges (
    tenant   TEXT    NOT NULL,
    bucket   TEXT    NOT NULL,
    at       BIGINT  NOT NULL, -- when it was sent; for a packet, the last moment at which it can be
    seq      BIGINT  NOT NULL, -- of the event that recorded the call
    packet   TEXT    REFERENCES packets (id),
    reserved INTEGER NOT NULL, -- 0 for a packet that was past the limit, and so counts only once it is sent
    units    BIGINT  NOT NULL,
    nanos    BIGINT  NOT NULL,
    PRIMARY KEY (tenant, bucket, at, seq)
);

-- The last time that an agent got a labelled tool's result in a run.
CREATE TABLE seen (
    tenant TEXT   NOT NULL,
    agent  TEXT   NOT NULL,
    run    TEXT   NOT NULL,
    label  TEXT   NOT NULL,
    tool   TEXT   NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (tenant, agent, run, label, tool)
);

CREATE TABLE grants (
    id                 TEXT   PRIMARY KEY,
    tenant             TEXT   NOT NULL,
    agent              TEXT   NOT NULL,
    run                TEXT   NOT NULL,
    tool               TEXT   NOT NULL,
    rule               TEXT   NOT NULL,
    scope_key          TEXT   NOT NULL,
    policy_fingerprint TEXT   NOT NULL,
    reviewer           TEXT   NOT NULL,
    packet             TEXT   NOT NULL REFERENCES packets (id),
    created_at         BIGINT NOT NULL,
    expires_at         BIGINT NOT NULL,
    most               BIGINT,
    used               BIGINT NOT NULL,
    ended              TEXT
);
CREATE INDEX grants_in_force ON grants (tenant, expires_at) WHERE ended IS NULL;

-- Each definition that a tool has been seen with. The row with no tool marks the first sight of its upstream.
CREATE TABLE pins (
    tenant     TEXT   NOT NULL,
    upstream   TEXT   NOT NULL,
    tool       TEXT   NOT NULL,
    hash       TEXT   NOT NULL,
    definition TEXT   NOT NULL,
    state      TEXT   NOT NULL,
    at         BIGINT NOT NULL,
    PRIMARY KEY (tenant, upstream, tool, hash)
);
