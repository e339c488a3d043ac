-- The session that a runner's token ends with.
ALTER TABLE gateway_tokens ADD COLUMN session_id TEXT NOT NULL DEFAULT '';
CREATE INDEX gateway_tokens_by_session ON gateway_tokens (session_id);
CREATE INDEX gateway_tokens_by_owner ON gateway_tokens (owner);

-- Whom the identity provider means by each owner's name.
CREATE TABLE gateway_people (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    owner TEXT NOT NULL UNIQUE,
    PRIMARY KEY (issuer, subject)
);
