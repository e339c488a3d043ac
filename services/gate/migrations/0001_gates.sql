CREATE TABLE gate_gates (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    project_id TEXT NOT NULL,
    -- 'open', 'settled' or 'applied'.
    state TEXT NOT NULL,
    -- The revision that opened it, and the one that last changed it.
    position BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    -- When its timer fires. NULL without one, and once it is settled; the same for the lease.
    due_at BIGINT,
    lease_seconds BIGINT NOT NULL,
    lease_until BIGINT,
    body BYTEA NOT NULL
);
CREATE INDEX gate_gates_by_age ON gate_gates (position, id);
CREATE INDEX gate_gates_by_state ON gate_gates (state, position, id);
CREATE INDEX gate_gates_by_run ON gate_gates (run_id, state);
CREATE INDEX gate_gates_by_session ON gate_gates (session_id, state);
CREATE INDEX gate_gates_by_revision ON gate_gates (revision);
CREATE INDEX gate_gates_by_timer ON gate_gates (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX gate_gates_by_lease ON gate_gates (lease_until) WHERE lease_until IS NOT NULL;

-- Evidence can be megabytes, so it stays out of the rows that lists read and answers rewrite.
-- The body is a gate with only its ask and its document.
CREATE TABLE gate_details (
    gate_id TEXT PRIMARY KEY REFERENCES gate_gates (id),
    -- When its gate was applied, from which its keeping is counted.
    applied_at BIGINT,
    body BYTEA NOT NULL
);
CREATE INDEX gate_details_by_age ON gate_details (applied_at) WHERE applied_at IS NOT NULL;

-- One row, which every write locks first. Writes therefore commit in the order of their
-- revisions, and a watcher that has seen one revision has missed no earlier one.
CREATE TABLE gate_revision (revision BIGINT NOT NULL);
INSERT INTO gate_revision VALUES (0);
