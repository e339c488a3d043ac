-- A machine belongs to whoever first reports it.
CREATE TABLE registry_machines (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL
);

-- Directories that are no checkout of a project, and where its denies hold all the same.
CREATE TABLE registry_former_checkouts (
    machine TEXT NOT NULL,
    path TEXT NOT NULL,
    project_id TEXT NOT NULL REFERENCES registry_projects (id),
    PRIMARY KEY (machine, path, project_id)
);
