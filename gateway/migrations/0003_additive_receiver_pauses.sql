-- Until when no replica may send to a receiver.
CREATE TABLE gateway_pauses (
    receiver TEXT PRIMARY KEY,
    ends_at BIGINT NOT NULL
);
