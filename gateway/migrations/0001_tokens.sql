CREATE TABLE gateway_tokens (
    id TEXT PRIMARY KEY,
    -- A secret has 256 random bits, so a fast hash protects it as well as a slow one would.
    secret_hash TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    -- When it was created.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX gateway_tokens_by_age ON gateway_tokens (position, id);
