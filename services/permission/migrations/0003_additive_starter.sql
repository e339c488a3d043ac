-- One row: the built-in policy that applies while no default is set. The server that creates the
-- tables changes it to 'starter', so any database from before the sandbox stays careful.
CREATE TABLE permission_starter (name TEXT NOT NULL);
INSERT INTO permission_starter VALUES ('careful');
