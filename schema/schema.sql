-- Trace format 1. docs/trace-format.md describes it; event.h defines what chunks hold.
-- Ids count up from 1 with no holes, and 0 means "none".

CREATE TABLE run (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- What the tracer could not record, and why.
CREATE TABLE notices (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- `id` is the CUDA ordinal inside the traced process, so it starts at 0.
CREATE TABLE devices (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    uuid TEXT NOT NULL,
    total_bytes INTEGER NOT NULL
);

-- Kernel names, NVTX messages, the causes of gaps, and what is said of compiles.
CREATE TABLE strings (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    language INTEGER NOT NULL,
    module TEXT NOT NULL,
    offset INTEGER NOT NULL, -- of the call in its module, where there is no line
    function TEXT NOT NULL,
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    source TEXT NOT NULL,
    is_last_statement INTEGER NOT NULL
);

-- A call tree: a stack is its innermost frame, called from the stack `parent`.
CREATE TABLE stacks (id INTEGER PRIMARY KEY, parent INTEGER NOT NULL, frame INTEGER NOT NULL);

CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    first_ns INTEGER NOT NULL,
    last_ns INTEGER NOT NULL,
    events INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (first_ns);
