ALTER TABLE packets ADD COLUMN purged_at BIGINT;

CREATE INDEX packets_unpurged ON packets (tenant, changed_at) WHERE purged_at IS NULL;
