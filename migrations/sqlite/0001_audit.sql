CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    part BIGINT NOT NULL,
    facts TEXT NOT NULL,
    content TEXT NOT NULL,
    hash TEXT NOT NULL
);

CREATE TABLE exchanges (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL UNIQUE,
    asked_at TEXT NOT NULL,
    platform TEXT NOT NULL,
    channel TEXT NOT NULL,
    private BIGINT NOT NULL,
    channel_name TEXT,
    user_id TEXT,
    user_name TEXT,
    conversation TEXT,
    outcome TEXT NOT NULL DEFAULT 'pending',
    model TEXT,
    input_tokens BIGINT,
    cached_tokens BIGINT,
    output_tokens BIGINT,
    duration_ms BIGINT,
    notice_kinds TEXT,
    salt TEXT,
    question TEXT,
    answer TEXT,
    reason TEXT,
    notices TEXT,
    unverified TEXT,
    tools TEXT,
    servers TEXT,
    quoted TEXT,
    exhibits TEXT
);
CREATE INDEX exchanges_by_conversation ON exchanges (conversation, seq);

CREATE TABLE lookups (
    exchange_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    started_at TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    duration_ms BIGINT,
    row_count BIGINT,
    partial BIGINT,
    salt TEXT,
    result_salt TEXT,
    arguments TEXT,
    result TEXT,
    structured TEXT,
    PRIMARY KEY (exchange_id, position)
);

CREATE TABLE ratings (
    seq INTEGER PRIMARY KEY,
    exchange_id TEXT NOT NULL,
    at TEXT NOT NULL,
    helpful BIGINT NOT NULL,
    salt TEXT,
    user_id TEXT,
    reason TEXT
);
CREATE INDEX ratings_by_exchange ON ratings (exchange_id);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);

-- The tables below are working state. They are not part of the chain, and are never exported.

CREATE TABLE queue (
    exchange_id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    platform TEXT NOT NULL,
    conversation TEXT NOT NULL,
    owner TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    restarts BIGINT NOT NULL DEFAULT 0,
    ran_alone BIGINT NOT NULL DEFAULT 0,
    stop BIGINT NOT NULL DEFAULT 0,
    terms TEXT NOT NULL,
    reply TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE allowances (
    asker TEXT PRIMARY KEY,
    rate_state BIGINT NOT NULL DEFAULT 0,
    refusal TEXT NOT NULL DEFAULT '',
    refused_at BIGINT NOT NULL DEFAULT 0,
    day TEXT NOT NULL DEFAULT '',
    tokens BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    held_until BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
