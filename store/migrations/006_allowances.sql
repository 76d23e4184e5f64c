-- What allowed calls have added to limits. An amount is split in two integers, so that SQL can add it up exactly.
CREATE TABLE charges (
    tenant TEXT   NOT NULL,
    bucket TEXT   NOT NULL, -- a hash of the rule's id and the value of its `per`
    at     BIGINT NOT NULL,
    seq    BIGINT NOT NULL, -- of the event that recorded the call
    units  BIGINT NOT NULL CHECK (units >= 0),
    nanos  BIGINT NOT NULL CHECK (nanos >= 0),
    PRIMARY KEY (tenant, bucket, at, seq)
);

-- The sum of a busy bucket's charges after `since`. A row that is missing is worked out again.
CREATE TABLE totals (
    tenant TEXT   NOT NULL,
    bucket TEXT   NOT NULL,
    since  BIGINT NOT NULL,
    units  BIGINT NOT NULL,
    nanos  BIGINT NOT NULL,
    PRIMARY KEY (tenant, bucket)
);

-- What held calls add to limits.
CREATE TABLE reservations (
    tenant TEXT    NOT NULL,
    bucket TEXT    NOT NULL,
    until  BIGINT  NOT NULL, -- the packet's expiry, which is the last moment at which it can be sent
    packet TEXT    NOT NULL REFERENCES packets (id),
    fitted INTEGER NOT NULL, -- 0 if it was past the limit, and so counts only once it is sent
    units  BIGINT  NOT NULL CHECK (units >= 0),
    nanos  BIGINT  NOT NULL CHECK (nanos >= 0),
    PRIMARY KEY (tenant, bucket, until, packet)
);

-- The last time that an agent got a labelled tool's result.
CREATE TABLE seen (
    tenant TEXT   NOT NULL,
    agent  TEXT   NOT NULL,
    scope  TEXT   NOT NULL, -- `run:NAME` for one run, and `all` for any
    label  TEXT   NOT NULL,
    tool   TEXT   NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (tenant, agent, scope, label, tool)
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
    used               BIGINT NOT NULL CHECK (most IS NULL OR used <= most),
    ended              TEXT
);
CREATE INDEX grants_in_force ON grants (tenant, expires_at) WHERE ended IS NULL;

-- Each definition that a tool has been seen with. The row with no tool marks the first sight of its upstream.
CREATE TABLE pins (
    tenant     TEXT   NOT NULL,
    upstream   TEXT   NOT NULL,
    tool       TEXT   NOT NULL,
    hash       TEXT   NOT NULL,
    state      TEXT   NOT NULL,
    at         BIGINT NOT NULL,
    definition TEXT   NOT NULL, -- last, so that SQLite reads the others without it
    PRIMARY KEY (tenant, upstream, tool, hash)
);
CREATE INDEX pins_unaccepted ON pins (tenant, tool) WHERE state <> 'accepted';
