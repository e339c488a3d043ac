-- One row: the last decision whose command has been pruned with the evidence.
CREATE TABLE permission_pruned (position BIGINT NOT NULL, id TEXT NOT NULL);
INSERT INTO permission_pruned VALUES (0, '');
