-- The files of a run's change. `summary` is the file without its patch.
CREATE TABLE session_changed_files (
    run_id TEXT NOT NULL,
    change_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    patch_bytes BIGINT NOT NULL,
    summary BYTEA NOT NULL,
    patch BYTEA NOT NULL,
    PRIMARY KEY (run_id, change_id, position)
);
CREATE INDEX session_changed_files_by_age ON session_changed_files (recorded_at);
