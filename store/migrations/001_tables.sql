-- Times are milliseconds since 1970, by the store's clock.

CREATE TABLE policies (
    tenant   TEXT PRIMARY KEY,
    hash     TEXT NOT NULL,
    source   TEXT NOT NULL,
    pauses   TEXT NOT NULL DEFAULT '{}',
    rejected TEXT -- the hash of a policy that a running proxy could not take in place of this one
);

CREATE TABLE events (
    tenant   TEXT   NOT NULL,
    seq      BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    event    TEXT   NOT NULL,
    packet   TEXT,
    agent    TEXT,
    tool     TEXT,
    risk     TEXT,
    call_key TEXT,
    actor    TEXT,
    detail   TEXT   NOT NULL,
    hash     TEXT   NOT NULL,
    PRIMARY KEY (tenant, seq)
);
CREATE INDEX events_of_packet ON events (packet, seq) WHERE packet IS NOT NULL;
CREATE INDEX events_that_act ON events (tenant, agent, at) WHERE risk <> 'read';

CREATE TABLE packets (
    id                 TEXT   PRIMARY KEY,
    tenant             TEXT   NOT NULL,
    agent              TEXT   NOT NULL,
    on_behalf_of       TEXT,
    run                TEXT   NOT NULL,
    workspace          TEXT   NOT NULL,
    tool               TEXT   NOT NULL,
    risk               TEXT   NOT NULL,
    call_key           TEXT   NOT NULL,
    subject_key        TEXT,
    unordered          TEXT   NOT NULL,
    terms              TEXT   NOT NULL,
    send               TEXT   NOT NULL,
    policy_fingerprint TEXT   NOT NULL,
    tool_fingerprint   TEXT   NOT NULL,
    earlier            TEXT   REFERENCES packets (id) DEFERRABLE INITIALLY DEFERRED,
    created_at         BIGINT NOT NULL,
    expires_at         BIGINT NOT NULL,
    holder             TEXT   NOT NULL DEFAULT '',
    digest             TEXT   NOT NULL,

    state              TEXT   NOT NULL,
    reason             TEXT   NOT NULL,
    detail             TEXT   NOT NULL,
    changed_at         BIGINT NOT NULL,
    claim              TEXT   NOT NULL,
    lease_until        BIGINT,
    collected_at       BIGINT
);
CREATE UNIQUE INDEX one_open_packet_per_call ON packets (call_key, run)
    WHERE state IN ('pending_review', 'approved', 'effect_started', 'effect_unknown');
CREATE UNIQUE INDEX one_claim_per_subject ON packets (tenant, tool, subject_key) WHERE state = 'effect_started';
CREATE INDEX packets_by_call ON packets (call_key, created_at);
CREATE INDEX packets_by_age ON packets (tenant, created_at, id);
CREATE INDEX packets_by_state ON packets (tenant, state, created_at, id);
CREATE INDEX packets_by_expiry ON packets (tenant, state, expires_at);
CREATE INDEX packets_by_subject ON packets (tenant, subject_key, created_at) WHERE subject_key IS NOT NULL;
CREATE INDEX packets_unsent ON packets (tenant, agent) WHERE state IN ('pending_review', 'approved');
CREATE INDEX packets_by_collection ON packets (tenant, collected_at, agent, run, created_at);

CREATE TABLE payloads (
    packet TEXT NOT NULL REFERENCES packets (id),
    kind   TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (packet, kind)
);

CREATE TABLE votes (
    packet   TEXT   NOT NULL REFERENCES packets (id),
    reviewer TEXT   NOT NULL,
    digest   TEXT   NOT NULL,
    note     TEXT,
    at       BIGINT NOT NULL,
    PRIMARY KEY (packet, reviewer)
);
