-- Integers only, no BOOLEAN: sqlx's Any driver cannot decode SQLite's.

CREATE TABLE guards (
    id                  TEXT PRIMARY KEY,
    policy_version      BIGINT NOT NULL,
    restriction_version BIGINT NOT NULL,
    refusal             TEXT   NOT NULL,
    has_local_policy    BIGINT NOT NULL,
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
    label        TEXT   NOT NULL DEFAULT '', -- a person's verdict
    flagged_step BIGINT NOT NULL DEFAULT 0, -- it waits for review while this is past reviewed_step
    reviewed_step BIGINT NOT NULL DEFAULT 0,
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

-- Models' votes by the digest of their question, so that neither a retry nor an identical session pays twice.
CREATE TABLE votes (
    question TEXT PRIMARY KEY,
    vote     TEXT NOT NULL
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE cases (
    sequence BIGINT PRIMARY KEY,
    id       TEXT   NOT NULL UNIQUE,
    author   TEXT   NOT NULL,
    reviewed BIGINT NOT NULL, -- 0 if it was imported
    votes    TEXT   NOT NULL, -- the models' votes, as JSON
    run      TEXT   NOT NULL  -- a labelled run in the chat format
);

CREATE TABLE policies (
    version      BIGINT PRIMARY KEY,
    state        TEXT   NOT NULL,
    published_ms BIGINT NOT NULL,
    author       TEXT   NOT NULL,
    reason       TEXT   NOT NULL,
    canary       TEXT   NOT NULL, -- the guards that get it first, as JSON
    source       TEXT   NOT NULL
);

-- Decisions under each policy version, and the denials and rejections among them.
CREATE TABLE outcomes (
    version BIGINT PRIMARY KEY,
    calls   BIGINT NOT NULL,
    refused BIGINT NOT NULL
);

CREATE TABLE proposals (
    id          BIGINT PRIMARY KEY,
    subject     TEXT   NOT NULL UNIQUE, -- what it is about, so that nothing is proposed twice
    kind        TEXT   NOT NULL,
    state       TEXT   NOT NULL,
    reason      TEXT   NOT NULL,
    body        TEXT   NOT NULL,        -- the rule or norm as JSON, without name and expiry
    expires_ms  BIGINT NOT NULL DEFAULT 0,
    replayed_at BIGINT NOT NULL DEFAULT 0, -- how many sessions were stored when it was last replayed
    impact      BLOB   NOT NULL,        -- a callwarden.v1.Impact
    caution     TEXT   NOT NULL
);

-- Flows that no norm covers, and what became of each in each session.
CREATE TABLE flows (
    information TEXT NOT NULL,
    receiver    TEXT NOT NULL,
    context     TEXT NOT NULL,
    guard       TEXT NOT NULL,
    session     TEXT NOT NULL,
    fate        TEXT NOT NULL,
    PRIMARY KEY (guard, session, information, receiver, context)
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
