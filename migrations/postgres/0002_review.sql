-- Sign-ins to the console, which are working state.
CREATE TABLE passes (
    digest TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    valid_until BIGINT NOT NULL
);

-- The tables below are derived from the journal in the background.

CREATE TABLE tallies (
    hour TEXT PRIMARY KEY,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    summary TEXT NOT NULL
);

CREATE TABLE search (
    rowid BIGINT PRIMARY KEY,
    terms TSVECTOR NOT NULL
);
CREATE INDEX search_by_term ON search USING gin (terms);
