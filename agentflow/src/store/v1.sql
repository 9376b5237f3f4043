CREATE TABLE runs (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Without case, because the name is also a directory's.
    name   TEXT NOT NULL UNIQUE COLLATE NOCASE,
    -- The token of the process that runs it. Its lock file tells whether that process is alive.
    owner  TEXT,
    record TEXT NOT NULL
) STRICT;

-- Apart from `runs`, so that listing a store reads none of it.
CREATE TABLE details (
    run    INTEGER PRIMARY KEY,
    output TEXT,
    graph  TEXT NOT NULL
) STRICT;

-- With no index to maintain, a change of state writes one page however large the run is.
CREATE TABLE nodes (
    -- The run's id in the high 32 bits, and the node's number in the low ones.
    key      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL,
    kind     TEXT NOT NULL,
    state    TEXT NOT NULL,
    -- The commit of this run that last changed the row.
    revision INTEGER NOT NULL,
    -- 0 once a later start has no use for the node. The row stays, as its work may be wanted again.
    current  INTEGER NOT NULL,
    record   TEXT NOT NULL,
    -- The last successful record, while `record` is not one.
    shelved  TEXT
) STRICT;

-- The content of the program files that have run `async` nodes.
CREATE TABLE executables (
    stamp  TEXT PRIMARY KEY,
    digest TEXT NOT NULL
) STRICT;
