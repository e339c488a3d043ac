CREATE TABLE registry_projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- When it was last used.
    position BIGINT NOT NULL,
    -- The request that registered it, which alone is told that it is new.
    request_key TEXT NOT NULL,
    -- 1 once it is removed. The row stays, since runs and decisions name it.
    removed BIGINT NOT NULL DEFAULT 0,
    body BYTEA NOT NULL
);
CREATE INDEX registry_projects_by_use ON registry_projects (position, id);
CREATE INDEX registry_projects_by_name ON registry_projects (name);

CREATE TABLE registry_checkouts (
    machine TEXT NOT NULL,
    path TEXT NOT NULL,
    project_id TEXT NOT NULL REFERENCES registry_projects (id),
    PRIMARY KEY (machine, path)
);
CREATE INDEX registry_checkouts_by_project ON registry_checkouts (project_id, machine);

CREATE TABLE registry_remotes (
    remote TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES registry_projects (id)
);
CREATE INDEX registry_remotes_by_project ON registry_remotes (project_id);
