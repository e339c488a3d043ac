CREATE TABLE gateway_tokens (
    id TEXT PRIMARY KEY,
    -- A secret has 256 random bits, so a fast hash protects it as well as a slow one would.
    secret_hash TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    -- When it expires, if it does.
    ends_at BIGINT,
    -- When it was created.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX gateway_tokens_by_age ON gateway_tokens (position, id);

-- Single-use links to the console, and the browsers that have used one.
CREATE TABLE gateway_sign_ins (
    secret_hash TEXT PRIMARY KEY,
    -- 'link', 'login' (a link for `byleave login`) or 'browser'.
    kind TEXT NOT NULL,
    -- The token that it came from, and ends with.
    token_id TEXT NOT NULL REFERENCES gateway_tokens (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);

-- One row for each open gate and receiver, so that replicas send it once between them.
CREATE TABLE gateway_deliveries (
    gate_id TEXT NOT NULL,
    receiver TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    -- When to try next. NULL once it was delivered or given up.
    due_at BIGINT,
    PRIMARY KEY (gate_id, receiver)
);
CREATE INDEX gateway_deliveries_due ON gateway_deliveries (due_at) WHERE due_at IS NOT NULL;
