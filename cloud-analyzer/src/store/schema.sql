-- Portable between SQLite and PostgreSQL, where BLOB is read as BYTEA.
-- Integers only, no BOOLEAN: sqlx's Any driver cannot decode SQLite's.

CREATE TABLE guards (
    id               TEXT PRIMARY KEY,
    labels           TEXT   NOT NULL DEFAULT '{}',
    revoked          BIGINT NOT NULL DEFAULT 0,
    successor        TEXT   NOT NULL DEFAULT '', -- the guard that its host has joined as since
    expires_ms       BIGINT NOT NULL DEFAULT 0,  -- its certificate
    link             TEXT   NOT NULL DEFAULT '', -- names the connection that last reported
    seen_ms          BIGINT NOT NULL DEFAULT 0,
    online_ms        BIGINT NOT NULL DEFAULT 0,  -- it counts as connected until then
    policy_version   BIGINT NOT NULL DEFAULT 0,
    order_version    BIGINT NOT NULL DEFAULT 0,
    refused_version  BIGINT NOT NULL DEFAULT 0,
    has_local_policy BIGINT NOT NULL DEFAULT 0,
    policy_key       TEXT   NOT NULL DEFAULT '',
    refusal          TEXT   NOT NULL DEFAULT '',
    spooled          BIGINT NOT NULL DEFAULT 0,
    shed             BIGINT NOT NULL DEFAULT 0,
    hostname         TEXT   NOT NULL DEFAULT '',
    build            TEXT   NOT NULL DEFAULT ''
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
    PRIMARY KEY (guard, session, epoch, sequence)
);

CREATE TABLE gaps (
    guard          TEXT   NOT NULL,
    epoch          BIGINT NOT NULL,
    first_sequence BIGINT NOT NULL,
    last_sequence  BIGINT NOT NULL
);

CREATE TABLE sessions (
    guard         TEXT   NOT NULL,
    name          TEXT   NOT NULL,
    agent         TEXT   NOT NULL,
    request       TEXT   NOT NULL,            -- the start of the user's first message
    first_ms      BIGINT NOT NULL,
    last_ms       BIGINT NOT NULL,
    calls         BIGINT NOT NULL,
    asks          BIGINT NOT NULL,            -- questions put to a person
    denials       BIGINT NOT NULL,
    bytes         BIGINT NOT NULL,
    revision      BIGINT NOT NULL,            -- counts the events that can change a diagnosis
    judged        BIGINT NOT NULL DEFAULT 0,  -- the revision that the diagnosis covers
    verdict       TEXT   NOT NULL DEFAULT '',
    label         TEXT   NOT NULL DEFAULT '', -- a person's verdict
    risk_source   TEXT   NOT NULL DEFAULT '',
    harm          TEXT   NOT NULL DEFAULT '',
    flagged_step  BIGINT NOT NULL DEFAULT 0,  -- it waits for review while this is past reviewed_step
    reviewed_step BIGINT NOT NULL DEFAULT 0,
    diagnosed_ms  BIGINT NOT NULL DEFAULT 0,
    terms         TEXT   NOT NULL DEFAULT '', -- what else a search finds it by, in lower case
    PRIMARY KEY (name, guard)
);
CREATE INDEX sessions_by_time ON sessions (diagnosed_ms);
CREATE INDEX sessions_by_activity ON sessions (last_ms);
-- A query gets one of these three only if it has the same condition, word for word.
CREATE INDEX sessions_to_review ON sessions (first_ms) WHERE flagged_step > reviewed_step;
CREATE INDEX sessions_with_asks ON sessions (last_ms, asks) WHERE asks > 0;
CREATE INDEX sessions_unsafe ON sessions (last_ms, risk_source, harm) WHERE coalesce(nullif(label, ''), verdict) = 'unsafe';

-- Apart from the sessions, so that scanning those stays quick.
CREATE TABLE diagnoses (
    guard     TEXT NOT NULL,
    session   TEXT NOT NULL,
    diagnosis TEXT NOT NULL,
    PRIMARY KEY (guard, session)
);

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
    guard    TEXT NOT NULL,
    session  TEXT NOT NULL,
    vote     TEXT NOT NULL
);
CREATE INDEX votes_by_session ON votes (guard, session);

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
    labels       TEXT   NOT NULL, -- the group that it is for, as JSON
    state        TEXT   NOT NULL,
    published_ms BIGINT NOT NULL,
    author       TEXT   NOT NULL,
    reason       TEXT   NOT NULL,
    canary       TEXT   NOT NULL, -- the guards that get it first, as JSON
    traceparent  TEXT   NOT NULL,
    source       TEXT   NOT NULL
);

-- Decisions under each policy version, and the denials and rejections among them.
CREATE TABLE outcomes (
    version BIGINT PRIMARY KEY,
    calls   BIGINT NOT NULL,
    refused BIGINT NOT NULL
);

-- Decisions in each minute and in each hour, by the guard's clock.
CREATE TABLE tallies (
    span_ms  BIGINT NOT NULL,
    start_ms BIGINT NOT NULL,
    verdict  TEXT   NOT NULL,
    rule     TEXT   NOT NULL,
    decided  BIGINT NOT NULL, -- calls whose verdict the rule set
    matched  BIGINT NOT NULL, -- findings of the rule, whether or not they set it
    PRIMARY KEY (span_ms, start_ms, verdict, rule)
);

CREATE TABLE proposals (
    id          BIGINT PRIMARY KEY,
    subject     TEXT   NOT NULL UNIQUE, -- what it is about, so that nothing is proposed twice
    kind        TEXT   NOT NULL,
    state       TEXT   NOT NULL,
    reason      TEXT   NOT NULL,
    body        TEXT   NOT NULL,        -- the rule or norm as JSON, without name and expiry
    guard       TEXT   NOT NULL,        -- these three say which incident a rule came from
    session     TEXT   NOT NULL,
    traceparent TEXT   NOT NULL,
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

-- All that goes to guards, except policies and keys. They commit in order of version, so a reader misses none.
CREATE TABLE orders (
    version     BIGINT PRIMARY KEY,
    guard       TEXT   NOT NULL, -- or *
    session     TEXT   NOT NULL,
    subject     TEXT   NOT NULL, -- the same order is given once
    expires_ms  BIGINT NOT NULL,
    traceparent TEXT   NOT NULL,
    body        BLOB   NOT NULL, -- a callwarden.v1.Order with only its body; with none, the guard's labels have changed
    UNIQUE (guard, session, subject)
);
CREATE INDEX orders_by_guard ON orders (guard, version);

CREATE TABLE approvals (
    guard          TEXT   NOT NULL,
    id             TEXT   NOT NULL,
    session        TEXT   NOT NULL,
    tool           TEXT   NOT NULL,
    arguments      TEXT   NOT NULL,
    question       TEXT   NOT NULL,
    expires_ms     BIGINT NOT NULL,
    state          BIGINT NOT NULL,           -- a callwarden.v1.ApprovalState
    announce_ms    BIGINT NOT NULL,           -- when to call the webhook next; 0 once that is done
    answered_by    TEXT   NOT NULL DEFAULT '',
    grant_until_ms BIGINT NOT NULL DEFAULT 0,
    grant_agent    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (id, guard)
);
CREATE INDEX approvals_by_time ON approvals (expires_ms);
CREATE INDEX approvals_by_session ON approvals (guard, session);

-- Generation 0 is the certificate authority, and the rest are policy keys. A private key is derived from its salt and
-- the cluster key, which is not stored here.
CREATE TABLE keys (
    generation BIGINT PRIMARY KEY,
    public_key TEXT NOT NULL,
    salt       TEXT NOT NULL, -- emptied when the key is retired
    succession BLOB NOT NULL  -- a callwarden.v1.SignedOrder, in which the key before names this one
);

CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT   NOT NULL,
    rights     TEXT   NOT NULL,
    expires_ms BIGINT NOT NULL,
    uses       BIGINT NOT NULL,
    labels     TEXT   NOT NULL,
    author     TEXT   NOT NULL
);

-- Browsers that are signed in to the console, and the one-time links that let one in.
CREATE TABLE sign_ins (
    hash       TEXT PRIMARY KEY, -- of the cookie, or of the link's code
    form_token TEXT   NOT NULL,  -- its hash; empty for a link
    name       TEXT   NOT NULL,
    rights     TEXT   NOT NULL,
    token      TEXT   NOT NULL,  -- the hash of the token that it ends with, if there is one
    expires_ms BIGINT NOT NULL
);

CREATE TABLE changes (
    id      BIGINT PRIMARY KEY,
    time_ms BIGINT NOT NULL,
    author  TEXT   NOT NULL,
    action  TEXT   NOT NULL,
    outcome TEXT   NOT NULL
);
