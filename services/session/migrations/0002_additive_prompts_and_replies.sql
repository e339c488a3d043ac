-- The prompt or reply of an event. It is kept apart, so that it can be pruned and lists need not read it.
CREATE TABLE session_texts (
    run_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq)
);
CREATE INDEX session_texts_by_age ON session_texts (recorded_at);

CREATE INDEX session_runs_live ON session_runs (position, id) WHERE inactive_since IS NULL;
