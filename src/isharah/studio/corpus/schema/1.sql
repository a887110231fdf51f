-- Times are UTC text. `version` counts people's edits of a row, so that a stale edit can be refused.
-- AUTOINCREMENT keeps a withdrawn row's id from ever meaning something else.

CREATE TABLE settings (
    key TEXT NOT NULL,  -- random; tells this corpus's cookies and backups from another's
    name TEXT NOT NULL,
    language TEXT,
    batch_size INTEGER NOT NULL,
    upload_limit INTEGER NOT NULL,  -- megabytes
    public_url TEXT,
    local_url TEXT NOT NULL
);

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    code TEXT NOT NULL UNIQUE,  -- all that a release says of who someone is
    role TEXT NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    age INTEGER,
    gender TEXT,
    hearing TEXT,
    phone TEXT NOT NULL DEFAULT '',
    batch TEXT NOT NULL DEFAULT '[]',  -- JSON: the sentences now asked of a signer, in order
    withdrawn TEXT
);

CREATE TABLE links (
    hash TEXT PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    opened TEXT
);

CREATE TABLE terms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    texts TEXT NOT NULL,  -- JSON, by language
    video INTEGER REFERENCES recordings ON DELETE SET NULL,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE consents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people,
    terms INTEGER NOT NULL REFERENCES terms,
    research INTEGER NOT NULL,
    public INTEGER NOT NULL,
    keypoints INTEGER NOT NULL,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE VIEW latest_consents AS SELECT * FROM consents WHERE id IN (SELECT max(id) FROM consents GROUP BY person);

CREATE TABLE sentences (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    code TEXT NOT NULL UNIQUE,  -- the spreadsheet's id
    text TEXT NOT NULL,  -- what signers are shown
    topic TEXT NOT NULL,
    source_text TEXT NOT NULL,
    source_gloss TEXT NOT NULL,
    listed_gloss TEXT NOT NULL,  -- as the spreadsheet had it
    duplicate_of TEXT,
    retired INTEGER NOT NULL DEFAULT 0,
    reference INTEGER REFERENCES recordings ON DELETE SET NULL,
    gloss TEXT NOT NULL,
    translation TEXT NOT NULL,
    author INTEGER REFERENCES people,
    approver INTEGER REFERENCES people,
    version INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sentences_by_reference ON sentences (reference);

CREATE TABLE uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people,
    key TEXT NOT NULL,  -- the sender's name for it, by which it resumes
    kind TEXT NOT NULL,
    sentences TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT,
    recording INTEGER REFERENCES recordings ON DELETE CASCADE,
    UNIQUE (person, key)
);
CREATE INDEX uploads_by_recording ON uploads (recording);

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people,
    kind TEXT NOT NULL CHECK (kind IN ('take', 'batch', 'reference', 'terms')),
    sentences TEXT NOT NULL,  -- JSON: those asked for, in order
    digest TEXT NOT NULL,  -- SHA-256, which names the original
    size INTEGER NOT NULL,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    stage TEXT NOT NULL DEFAULT 'waiting' CHECK (stage IN ('waiting', 'cut', 'done', 'failed')),
    cached INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    duration REAL,
    fps REAL,
    warnings TEXT NOT NULL DEFAULT '',
    doubt REAL NOT NULL DEFAULT 0,  -- about the cut
    confirmed_in INTEGER REFERENCES changes,
    version INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX recordings_by_person ON recordings (person, stage, kind);
CREATE INDEX recordings_by_doubt ON recordings (stage, doubt DESC);
CREATE INDEX recordings_by_digest ON recordings (digest);
CREATE INDEX recordings_to_prepare ON recordings (id) WHERE NOT cached;

CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    signer INTEGER NOT NULL REFERENCES people,
    sentence INTEGER REFERENCES sentences,
    start REAL NOT NULL,  -- seconds
    end REAL NOT NULL,
    stage TEXT NOT NULL CHECK (stage IN ('cut', 'signing', 'accepted', 'separate', 'retake', 'unused', 'removed')),
    flag TEXT NOT NULL DEFAULT '',  -- why the cut needs a look
    warnings TEXT NOT NULL DEFAULT '',
    reason TEXT,  -- for a retake
    note TEXT NOT NULL DEFAULT '',
    gloss TEXT NOT NULL DEFAULT '',  -- this and the next three count only in the stage 'separate'
    translation TEXT NOT NULL DEFAULT '',
    author INTEGER REFERENCES people,
    approver INTEGER REFERENCES people,
    doubt REAL,
    reading TEXT,  -- JSON: what the checking model saw
    checked_by INTEGER,
    checked_gloss TEXT,
    priority REAL AS (coalesce(doubt, 0.5) + 0.25 * (warnings != '')),
    version INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX clips_by_priority ON clips (stage, priority DESC);
CREATE INDEX clips_by_signer ON clips (signer, stage, sentence);
CREATE INDEX clips_by_sentence ON clips (sentence);
CREATE INDEX clips_by_recording ON clips (recording);

-- Accepted clips, each with its own annotation or the one that it inherits.
CREATE VIEW labelled_clips AS
SELECT c.id, c.recording, c.signer, c.sentence, c.start, c.end,
       iif(c.stage = 'separate', c.gloss, s.gloss) AS gloss,
       iif(c.stage = 'separate', c.translation, s.translation) AS translation,
       iif(c.stage = 'separate', c.approver, s.approver) IS NOT NULL AS approved,
       c.stage = 'separate' AS separate
FROM clips c JOIN sentences s ON s.id = c.sentence WHERE c.stage IN ('accepted', 'separate');

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER REFERENCES people,
    action TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE edits (
    change INTEGER NOT NULL REFERENCES changes,
    subject TEXT NOT NULL,  -- a table
    row INTEGER NOT NULL,
    old TEXT NOT NULL,  -- JSON, by column
    new TEXT NOT NULL
);
CREATE INDEX edits_by_row ON edits (subject, row);
CREATE INDEX edits_by_change ON edits (change);

CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER NOT NULL,  -- examples
    ready INTEGER NOT NULL DEFAULT 0,
    error TEXT,  -- why it could not be trained
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

-- What trained each checking model.
CREATE TABLE examples (
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    recording INTEGER NOT NULL REFERENCES recordings,
    start REAL NOT NULL,
    end REAL NOT NULL,
    gloss TEXT NOT NULL
);
CREATE INDEX examples_by_recording ON examples (recording, model);

-- Releases and backups, kept so that a withdrawal can name those that hold a person.
CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL,
    purpose TEXT NOT NULL,  -- an audience, or 'backup'
    people TEXT NOT NULL,  -- JSON
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
