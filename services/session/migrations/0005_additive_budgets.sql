-- Each budget, with what has been used in its period. An empty owner or project stands for all.
CREATE TABLE session_budgets (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    project_id TEXT NOT NULL,
    -- When it was first set.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX session_budgets_by_owner ON session_budgets (owner, project_id);
