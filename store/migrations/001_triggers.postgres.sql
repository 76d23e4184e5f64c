CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END $$;

CREATE TRIGGER packets_never_change
BEFORE UPDATE OF id, tenant, agent, on_behalf_of, run, workspace, tool, risk, call_key, subject_key, unordered, terms,
    send, policy_fingerprint, tool_fingerprint, earlier, created_at, expires_at, holder, digest ON packets
FOR EACH ROW EXECUTE FUNCTION refuse('a packet''s content never changes');

CREATE TRIGGER packets_stay BEFORE DELETE OR TRUNCATE ON packets EXECUTE FUNCTION refuse('a packet is never deleted');

CREATE TRIGGER payloads_never_change BEFORE UPDATE OR TRUNCATE ON payloads
EXECUTE FUNCTION refuse('a payload never changes');

CREATE FUNCTION is_open(packet TEXT) RETURNS BOOLEAN LANGUAGE sql STABLE AS $$
SELECT state IN ('pending_review', 'approved', 'effect_started', 'effect_unknown') FROM packets WHERE id = packet $$;

CREATE TRIGGER open_payloads_stay BEFORE DELETE ON payloads FOR EACH ROW WHEN (is_open(OLD.packet))
EXECUTE FUNCTION refuse('a payload stays until its packet has ended');

CREATE TRIGGER votes_stay BEFORE UPDATE OR DELETE OR TRUNCATE ON votes
EXECUTE FUNCTION refuse('votes are append-only');

CREATE TRIGGER events_stay BEFORE UPDATE OR DELETE OR TRUNCATE ON events
EXECUTE FUNCTION refuse('events are append-only');

-- One writer at a time per tenant. An INSERT of events takes the lock by itself, so that it needs no transaction.
CREATE FUNCTION lock_tenant(tenant TEXT) RETURNS void LANGUAGE sql AS $$
SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || '/' || tenant, 0)) $$;

CREATE FUNCTION before_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_tenant(NEW.tenant);
    -- Nobody waits on a call that has no packet. The notification itself says nothing.
    IF NEW.packet IS NOT NULL OR NEW.call_key IS NULL THEN NOTIFY second_key; END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER events_take_turns BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION before_event();
