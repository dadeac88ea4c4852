-- The audit trail. What lies past meta.acknowledged is the spool.
CREATE TABLE records (
    sequence      INTEGER PRIMARY KEY,
    epoch         INTEGER NOT NULL,
    session       TEXT    NOT NULL,
    verdict       INTEGER NOT NULL, -- a callwarden.v1.Verdict; 0 for anything but a call
    worth         INTEGER NOT NULL, -- the lowest is shed first
    size          INTEGER NOT NULL,
    -- The event's small changes. Those past meta.filed are not in the journal yet.
    changes       BLOB    NOT NULL,
    agent         TEXT    NOT NULL,
    agent_changes BLOB    NOT NULL,
    record        BLOB    NOT NULL  -- a callwarden.v1.Record
) STRICT;

-- The state of each session and agent is the fold of its changes, in order of id.
CREATE TABLE journal (
    id      INTEGER PRIMARY KEY,
    subject TEXT    NOT NULL,
    time_ms INTEGER NOT NULL,
    changes BLOB    NOT NULL   -- MessagePack: lists of changes, one after another
) STRICT;
CREATE INDEX journal_by_subject ON journal (subject);

CREATE TABLE owners (
    subject TEXT PRIMARY KEY,
    caller  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE approvals (
    id             TEXT PRIMARY KEY,
    session        TEXT    NOT NULL,
    question_key   INTEGER NOT NULL,
    expires_ms     INTEGER NOT NULL,
    state          INTEGER NOT NULL, -- a callwarden.v1.ApprovalState
    grant_until_ms INTEGER NOT NULL DEFAULT 0,
    grant_agent    INTEGER NOT NULL DEFAULT 0,
    tool           TEXT    NOT NULL,
    question       TEXT    NOT NULL,
    arguments      TEXT    NOT NULL
) STRICT;
CREATE INDEX approvals_by_question ON approvals (session, question_key);

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value ANY NOT NULL
) STRICT, WITHOUT ROWID;
