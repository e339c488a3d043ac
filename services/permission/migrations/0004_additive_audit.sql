-- This service's part of the audit trail.
CREATE TABLE permission_audit (
    id TEXT PRIMARY KEY,
    -- When it happened.
    position BIGINT NOT NULL,
    -- Its place in the stream, which it gets some time after its commit.
    audit_number BIGINT,
    -- In lower case, for searching.
    words TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX permission_audit_by_age ON permission_audit (position, id);
CREATE INDEX permission_audit_by_number ON permission_audit (audit_number, position);

-- One row, which no `audit_number` exceeds. Whoever gives out numbers locks it.
CREATE TABLE permission_audit_revision (revision BIGINT NOT NULL);
INSERT INTO permission_audit_revision VALUES (0);

-- A decision is its own entry. A new verdict clears its number, so that it is sent again.
ALTER TABLE permission_decisions ADD COLUMN audit_number BIGINT;
CREATE INDEX permission_decisions_by_number ON permission_decisions (audit_number, position);
