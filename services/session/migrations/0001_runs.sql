-- The fold of each run's journal, kept so that reading a run is one row.
CREATE TABLE session_runs (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    project_id TEXT NOT NULL,
    status TEXT NOT NULL,
    -- When it started.
    position BIGINT NOT NULL,
    -- When its journal last grew. NULL while a session runs.
    inactive_since BIGINT,
    body BYTEA NOT NULL
);
CREATE INDEX session_runs_by_age ON session_runs (position, id);
CREATE INDEX session_runs_by_owner ON session_runs (owner, position, id);
CREATE INDEX session_runs_by_project ON session_runs (project_id, position, id);

CREATE TABLE session_sessions (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES session_runs (id),
    lease_seconds BIGINT NOT NULL,
    -- NULL without a lease, and once the session has ended.
    lease_until BIGINT
);
CREATE INDEX session_sessions_by_run ON session_sessions (run_id);
CREATE INDEX session_sessions_by_lease ON session_sessions (lease_until)
    WHERE lease_until IS NOT NULL;

CREATE TABLE session_events (
    run_id TEXT NOT NULL REFERENCES session_runs (id),
    seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq),
    UNIQUE (run_id, key)
);

CREATE TABLE session_control_entries (
    run_id TEXT NOT NULL REFERENCES session_runs (id),
    seq BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- Tokens by day, kept apart from the journals so that a report reads none of them.
CREATE TABLE session_usage (
    -- A digest of the day, the owner, the project and the identity.
    id TEXT PRIMARY KEY,
    -- The start of the day.
    position BIGINT NOT NULL,
    owner TEXT NOT NULL,
    project_id TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX session_usage_by_day ON session_usage (position, id);
