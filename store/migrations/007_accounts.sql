-- What the provider said of each reviewer at their last sign-in under a name.
CREATE TABLE accounts (
    tenant       TEXT   NOT NULL,
    provider     TEXT   NOT NULL, -- a hash of the settings that say whose word this is
    name         TEXT   NOT NULL,
    subject      TEXT   NOT NULL,
    roles        TEXT   NOT NULL,
    until        BIGINT NOT NULL,
    signed_in_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, provider, name)
);
