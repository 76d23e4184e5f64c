-- The payloads of calls that were allowed or blocked, for replay. `seq` is that of the call's `proposed` event.
CREATE TABLE calls (
    tenant    TEXT   NOT NULL,
    seq       BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    arguments TEXT   NOT NULL,
    context   TEXT   NOT NULL,
    PRIMARY KEY (tenant, seq)
);
