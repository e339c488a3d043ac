CREATE TABLE permission_policies (
    scope TEXT NOT NULL,
    version BIGINT NOT NULL,
    request_key TEXT NOT NULL UNIQUE,
    body BYTEA NOT NULL,
    PRIMARY KEY (scope, version)
);

-- One row, which counts changes to the rules. Writers lock it, and readers compare it with the
-- revision that they compiled.
CREATE TABLE permission_revision (revision BIGINT NOT NULL);
INSERT INTO permission_revision VALUES (0);

CREATE TABLE permission_decisions (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    verdict TEXT NOT NULL,
    -- When the call was judged.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX permission_decisions_by_age ON permission_decisions (position, id);
CREATE INDEX permission_decisions_by_run ON permission_decisions (run_id, position, id);
CREATE INDEX permission_decisions_by_owner ON permission_decisions (owner, position, id);
