-- This service's part of the audit trail.
CREATE TABLE gateway_audit (
    id TEXT PRIMARY KEY,
    -- When it happened.
    position BIGINT NOT NULL,
    -- Its place in the stream, which it gets some time after its commit.
    audit_number BIGINT,
    -- In lower case, for searching.
    words TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX gateway_audit_by_age ON gateway_audit (position, id);
CREATE INDEX gateway_audit_by_number ON gateway_audit (audit_number, position);

-- One row, which no `audit_number` exceeds. Whoever gives out numbers locks it.
CREATE TABLE gateway_audit_revision (revision BIGINT NOT NULL);
INSERT INTO gateway_audit_revision VALUES (0);
