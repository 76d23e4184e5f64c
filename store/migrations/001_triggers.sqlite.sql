CREATE TRIGGER packets_never_change
BEFORE UPDATE OF id, tenant, agent, on_behalf_of, run, workspace, tool, risk, call_key, subject_key, unordered, terms,
    send, policy_fingerprint, tool_fingerprint, earlier, created_at, expires_at, holder, digest ON packets
BEGIN SELECT RAISE(ABORT, 'a packet''s content never changes'); END;

CREATE TRIGGER packets_stay BEFORE DELETE ON packets
BEGIN SELECT RAISE(ABORT, 'a packet is never deleted'); END;

CREATE TRIGGER payloads_never_change BEFORE UPDATE ON payloads
BEGIN SELECT RAISE(ABORT, 'a payload never changes'); END;

CREATE TRIGGER open_payloads_stay BEFORE DELETE ON payloads
WHEN (SELECT state FROM packets WHERE id = OLD.packet) IN ('pending_review', 'approved', 'effect_started', 'effect_unknown')
BEGIN SELECT RAISE(ABORT, 'a payload stays until its packet has ended'); END;

CREATE TRIGGER votes_never_change BEFORE UPDATE ON votes
BEGIN SELECT RAISE(ABORT, 'votes are append-only'); END;

CREATE TRIGGER votes_stay BEFORE DELETE ON votes
BEGIN SELECT RAISE(ABORT, 'votes are append-only'); END;

CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

CREATE TRIGGER events_stay BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
