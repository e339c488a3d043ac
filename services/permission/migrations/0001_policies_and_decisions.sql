CREATE TABLE permission_policies (
    -- A digest of the request that set it.
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- 1 for each scope's latest version.
    in_force BIGINT NOT NULL,
    -- The revision that it made.
    position BIGINT NOT NULL,
    -- The record without its text, which lists leave out.
    body BYTEA NOT NULL,
    file BYTEA NOT NULL,
    UNIQUE (scope, version)
);
CREATE INDEX permission_policies_in_force ON permission_policies (scope) WHERE in_force = 1;

-- One row, which counts changes to the rules. Writers lock it, and readers compare it with the
-- revision that they compiled.
CREATE TABLE permission_revision (revision BIGINT NOT NULL);
INSERT INTO permission_revision VALUES (0);

CREATE TABLE permission_decisions (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    verdict TEXT NOT NULL,
    source TEXT NOT NULL,
    tool TEXT NOT NULL,
    -- In lower case, for searching.
    subject TEXT NOT NULL,
    -- 1 while its ask is open.
    pending BIGINT NOT NULL,
    -- When the call was judged.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX permission_decisions_by_age ON permission_decisions (position, id);
CREATE INDEX permission_decisions_by_run ON permission_decisions (run_id, position, id);
CREATE INDEX permission_decisions_by_owner ON permission_decisions (owner, position, id);
CREATE INDEX permission_decisions_pending ON permission_decisions (owner) WHERE pending = 1;

CREATE TABLE permission_grants (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    run_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    -- The id of the run or project that it reaches.
    reach TEXT NOT NULL,
    -- When it lapses. A revoked grant keeps its row, with 0 here, so that no retry brings it back.
    ends_at BIGINT NOT NULL,
    -- When it was made.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX permission_grants_by_reach ON permission_grants (owner, reach);
CREATE INDEX permission_grants_by_age ON permission_grants (position, id);

-- Hits are folded out of the decision log when someone asks, so a call pays nothing for them.
CREATE TABLE permission_rule_hits (
    scope TEXT NOT NULL,
    -- A digest of the rule's surface and pattern.
    rule TEXT NOT NULL,
    hits BIGINT NOT NULL,
    last_hit_at BIGINT NOT NULL,
    PRIMARY KEY (scope, rule)
);

-- One row: the last decision that has been folded in.
CREATE TABLE permission_hits_folded (position BIGINT NOT NULL, id TEXT NOT NULL);
INSERT INTO permission_hits_folded VALUES (0, '');
