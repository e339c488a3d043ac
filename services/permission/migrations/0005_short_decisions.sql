-- What many decisions of a run have in common: the stamp, the place and the policy's versions.
CREATE TABLE permission_contexts (
    run_id TEXT NOT NULL,
    -- A digest of the body.
    id BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (run_id, id)
);

-- With a context, `body` is the decision's short form. Without one it is the whole decision.
ALTER TABLE permission_decisions ADD COLUMN context_id BIGINT;

-- Few decisions share a microsecond, so these need no id to break ties.
DROP INDEX permission_decisions_by_age;
DROP INDEX permission_decisions_by_run;
DROP INDEX permission_decisions_by_owner;
CREATE INDEX permission_decisions_by_age ON permission_decisions (position);
CREATE INDEX permission_decisions_by_run ON permission_decisions (run_id, position);
CREATE INDEX permission_decisions_by_owner ON permission_decisions (owner, position);
