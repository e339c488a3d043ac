-- The highest totals that each counter has reported. A conversation can go on in another run.
CREATE TABLE session_meters (
    -- A digest of the owner and the counter.
    id TEXT PRIMARY KEY,
    -- The run that reported last, with which it is pruned.
    run_id TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX session_meters_by_run ON session_meters (run_id);

-- An admin's prices.
CREATE TABLE session_prices (
    model TEXT PRIMARY KEY,
    body BYTEA NOT NULL
);
