-- This service's part of the audit trail.
CREATE TABLE gate_audit (
    id TEXT PRIMARY KEY,
    -- When it happened.
    position BIGINT NOT NULL,
    -- Its place in the stream, which it gets some time after its commit.
    audit_number BIGINT,
    -- In lower case, for searching.
    words TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX gate_audit_by_age ON gate_audit (position, id);
CREATE INDEX gate_audit_by_number ON gate_audit (audit_number, position);

-- One row, which no `audit_number` exceeds. Whoever gives out numbers locks it.
CREATE TABLE gate_audit_revision (revision BIGINT NOT NULL);
INSERT INTO gate_audit_revision VALUES (0);
