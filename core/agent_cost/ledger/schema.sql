-- Times are milliseconds since the Unix epoch. Most columns are described in agent_cost/facts.py.

CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- What has been read.

CREATE TABLE files (
    path BLOB PRIMARY KEY, agent TEXT, source TEXT,
    stamp INT, offset INT, size INT, fingerprint INT, state BLOB,
    gone INT NOT NULL DEFAULT 0,
    rewritten INT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE file_sessions (session TEXT, path BLOB, PRIMARY KEY (session, path)) WITHOUT ROWID;
CREATE TABLE problems (
    path BLOB, kind TEXT, agent TEXT, count INT, detail TEXT, PRIMARY KEY (path, kind)
) WITHOUT ROWID;

-- Facts from the agents. Nothing here is ever deleted.

CREATE TABLE streams (
    id INTEGER PRIMARY KEY, agent TEXT, source TEXT, session TEXT, subagent TEXT, cwd TEXT, branch TEXT,
    project TEXT,  -- The label in `projects`.
    worktree TEXT  -- Empty outside a repository.
);
CREATE INDEX streams_by_session ON streams (session);
CREATE INDEX streams_by_cwd ON streams (cwd);
CREATE INDEX streams_by_project ON streams (project);
CREATE TABLE tariffs (
    id INTEGER PRIMARY KEY, model TEXT, provider TEXT, speed TEXT, tier TEXT, region TEXT, kind TEXT
);
CREATE TABLE responses (
    id INTEGER PRIMARY KEY, key TEXT UNIQUE, time INT, stream INT, tariff INT,
    input INT, output INT, cache_read INT, cache_write_5m INT, cache_write_1h INT, web_search INT,
    rank INT, finished INT, claim INT, witness INT
);
CREATE INDEX responses_by_stream ON responses (stream, time);
CREATE INDEX conflicts ON responses (stream) WHERE witness = -1;
CREATE TABLE commit_calls (
    key TEXT PRIMARY KEY, stream INT, started INT, finished INT, failed INT,
    sha TEXT, branch TEXT, subject TEXT, claim INT, commits INT
) WITHOUT ROWID;
CREATE INDEX commit_calls_by_time ON commit_calls (started);
CREATE TABLE subagents (
    session TEXT, id TEXT, parent TEXT, type TEXT, spawn TEXT, PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE TABLE spawns (key TEXT PRIMARY KEY, parent TEXT, type TEXT, claim INT) WITHOUT ROWID;
CREATE TABLE boundaries (key TEXT PRIMARY KEY, stream INT, time INT, context INT, claim INT) WITHOUT ROWID;
CREATE INDEX boundaries_by_stream ON boundaries (stream);
CREATE TABLE rollups (
    key TEXT PRIMARY KEY, stream INT, time INT, started INT, usd TEXT,
    counts TEXT,  -- JSON.
    inherits TEXT, opener TEXT
) WITHOUT ROWID;
CREATE INDEX rollups_by_stream ON rollups (stream);
CREATE INDEX rollups_by_start ON rollups (started);
CREATE TABLE rate_limits (
    agent TEXT, name TEXT, window_minutes INT, time INT, used_percent REAL, resets INT,
    PRIMARY KEY (agent, name, window_minutes)
) WITHOUT ROWID;
CREATE TABLE scored_commits (
    sha TEXT, branch TEXT, scored INT, committed INT, subject TEXT,
    added INT, tab_added INT, composer_added INT, human_added INT,
    PRIMARY KEY (sha, branch)
) WITHOUT ROWID;

-- Facts from git. They outlive the repository.

CREATE TABLE projects (root TEXT PRIMARY KEY, label TEXT UNIQUE) WITHOUT ROWID;
CREATE TABLE worktrees (
    path TEXT PRIMARY KEY, project TEXT, git_dir TEXT,
    stamp INT,  -- Of the reflog when it was last read.
    since INT,  -- Commits are known from this time on.
    landmark TEXT,  -- The latest commit then.
    problem TEXT  -- Why git could not read it, if so.
) WITHOUT ROWID;
CREATE TABLE commits (
    id INTEGER PRIMARY KEY,  -- Orders the commits of one second.
    worktree TEXT, sha TEXT, time INT, branch TEXT, subject TEXT,
    UNIQUE (sha, worktree)
);
CREATE INDEX commits_by_time ON commits (time);

-- Derived from the facts, in the same transaction.

-- Sessions whose hidden calls await a full sweep.
CREATE TABLE underived (session TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE closings (
    session TEXT,
    scope TEXT,  -- The project, or empty for a session's work outside any repository.
    time INT, sha TEXT, branch TEXT, subject TEXT,
    settles INT,  -- Until then a transcript may yet show that someone else made the commit.
    PRIMARY KEY (session, scope, time)
) WITHOUT ROWID;
CREATE INDEX closings_by_time ON closings (time);
CREATE TABLE totals (
    stream INT, slot INT, tariff INT, band INT,
    closed INT,  -- The time of the closing, or 0.
    first INT, last INT, prompt INT, calls INT,
    input INT, output INT, cache_read INT, cache_write_5m INT, cache_write_1h INT, web_search INT,
    PRIMARY KEY (stream, slot, tariff, band, closed)
) WITHOUT ROWID;
CREATE INDEX totals_by_slot ON totals (slot);
CREATE TABLE stream_totals (
    stream INT, tariff INT, band INT, first INT, last INT, prompt INT, calls INT,
    input INT, output INT, cache_read INT, cache_write_5m INT, cache_write_1h INT, web_search INT,
    PRIMARY KEY (stream, tariff, band)
) WITHOUT ROWID;

-- Export state, which only the daemon keeps. Dollars are exact integers as text; see agent_cost/money.py.

CREATE TABLE uncredited (  -- Responses that changed or are held, with what has been credited of them.
    id INTEGER PRIMARY KEY, time INT, tariff INT,
    input INT, output INT, cache_read INT, cache_write_5m INT, cache_write_1h INT, web_search INT
);
CREATE TABLE series (
    id INTEGER PRIMARY KEY, family TEXT, labels TEXT, origin TEXT, epoch TEXT,
    value TEXT, changed INT, exposed INT
);
CREATE INDEX exposed_series ON series (id) WHERE exposed;
CREATE TABLE steps (  -- What each series gained in each slot, for backfill.
    series INT, slot INT, gain TEXT, PRIMARY KEY (series, slot)
) WITHOUT ROWID;
CREATE TABLE open_credits (  -- Credited to the headline and not yet to a task.
    id INTEGER PRIMARY KEY, stream INT, time INT, model TEXT, usd TEXT
);
CREATE INDEX open_credits_by_stream ON open_credits (stream, time);
CREATE TABLE balances (name TEXT, labels TEXT, value TEXT, PRIMARY KEY (name, labels)) WITHOUT ROWID;
