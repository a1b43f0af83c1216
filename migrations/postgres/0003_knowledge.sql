-- These are NULL in older rows, and then no part of their digests.
ALTER TABLE exchanges ADD COLUMN membership TEXT;
ALTER TABLE exchanges ADD COLUMN knowledge TEXT;
ALTER TABLE lookups ADD COLUMN verified TEXT;

-- Notes and verified lookups, proposed or approved. Each change to one is an event.
CREATE TABLE lessons (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    approved BIGINT NOT NULL,
    audience TEXT NOT NULL,
    body TEXT NOT NULL,
    origin TEXT NOT NULL,
    exchange_id TEXT NOT NULL,
    author_id TEXT NOT NULL,
    author_name TEXT NOT NULL,
    at TEXT NOT NULL,
    -- The second from which a replica may post its card in the admin channel.
    announce_at BIGINT NOT NULL
);
