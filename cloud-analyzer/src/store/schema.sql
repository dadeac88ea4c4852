-- Integers only, no BOOLEAN: sqlx's Any driver cannot decode SQLite's.

CREATE TABLE guards (
    id                  TEXT PRIMARY KEY,
    policy_version      BIGINT NOT NULL,
    restriction_version BIGINT NOT NULL,
    refusal             TEXT   NOT NULL,
    seen_ms             BIGINT NOT NULL
);

-- The last sequence stored from each start of each guard.
CREATE TABLE cursors (
    guard    TEXT   NOT NULL,
    epoch    BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (guard, epoch)
);

CREATE TABLE events (
    guard    TEXT   NOT NULL,
    epoch    BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    session  TEXT   NOT NULL, -- empty for a gap, and for a record that could not be read
    record   BLOB   NOT NULL, -- a callwarden.v1.Record
    PRIMARY KEY (guard, epoch, sequence)
);
CREATE INDEX events_by_session ON events (guard, session, epoch, sequence);

CREATE TABLE gaps (
    guard          TEXT   NOT NULL,
    epoch          BIGINT NOT NULL,
    first_sequence BIGINT NOT NULL,
    last_sequence  BIGINT NOT NULL
);

CREATE TABLE sessions (
    guard        TEXT   NOT NULL,
    name         TEXT   NOT NULL,
    calls        BIGINT NOT NULL,
    revision     BIGINT NOT NULL,           -- counts the events that can change a diagnosis
    judged       BIGINT NOT NULL DEFAULT 0, -- the revision that the diagnosis covers
    verdict      TEXT   NOT NULL DEFAULT '',
    diagnosed_ms BIGINT NOT NULL DEFAULT 0,
    diagnosis    TEXT   NOT NULL DEFAULT '',
    PRIMARY KEY (guard, name)
);
CREATE INDEX sessions_by_time ON sessions (diagnosed_ms);

-- At most one for each session, however many of its events arrive.
CREATE TABLE jobs (
    guard     TEXT   NOT NULL,
    session   TEXT   NOT NULL,
    priority  BIGINT NOT NULL,
    due_ms    BIGINT NOT NULL,
    latest_ms BIGINT NOT NULL,           -- a busy session is put off no further than this
    lease_ms  BIGINT NOT NULL DEFAULT 0,
    fence     TEXT   NOT NULL DEFAULT '', -- only the holder of the latest lease may finish the job
    PRIMARY KEY (guard, session)
);
CREATE INDEX jobs_by_turn ON jobs (priority DESC, due_ms);

-- A model's latest vote on a session, so that a job that is retried does not pay twice.
CREATE TABLE votes (
    guard    TEXT   NOT NULL,
    session  TEXT   NOT NULL,
    judge    TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    vote     TEXT   NOT NULL,
    PRIMARY KEY (guard, session, judge)
);

CREATE TABLE policies (
    version      BIGINT PRIMARY KEY,
    published_ms BIGINT NOT NULL,
    source       TEXT   NOT NULL
);

CREATE TABLE restrictions (
    version    BIGINT PRIMARY KEY,
    guard      TEXT   NOT NULL,
    session    TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    reason     TEXT   NOT NULL,
    expires_ms BIGINT NOT NULL,
    UNIQUE (guard, session, id)
);
CREATE INDEX restrictions_by_guard ON restrictions (guard, version);
