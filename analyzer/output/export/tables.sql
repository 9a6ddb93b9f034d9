-- What `analyzer sql` offers beside the virtual table `events`.

CREATE TABLE run (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE notices (text TEXT);
CREATE TABLE devices (id INTEGER PRIMARY KEY, name TEXT, total_bytes INTEGER);

-- A call tree: each row is a frame, called from the row `parent`.
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY, parent INTEGER, module TEXT, function TEXT, file TEXT, line INTEGER,
    source TEXT,
    site INTEGER -- the row of the innermost frame that is the user's own
);

CREATE VIEW sites AS
    SELECT stacks.id AS stack, own.file, own.line, own.function, own.source
    FROM stacks JOIN stacks AS own ON own.id = stacks.site;

-- Blocks that the program asked for, without the segments that a pool takes for them.
CREATE VIEW allocations AS
    SELECT id, time_ns, device, address, bytes, origin, stream, stack, file, line, function,
           signature AS shape
    FROM events LEFT JOIN sites USING (stack)
    WHERE kind = 'alloc' AND NOT segment;

-- The report's groups of tensors, at the failure or else the peak.
CREATE TABLE tensors (
    bytes INTEGER, count INTEGER, dtype TEXT, shape TEXT, operator TEXT, role TEXT, age TEXT,
    since_step INTEGER, file TEXT, line INTEGER, holder TEXT
);

-- Where kernels were not timed, these are their launches, with no duration.
CREATE VIEW kernels AS
    SELECT id, coalesce(start_ns, time_ns) AS start_ns, duration_ns, device, stream, name
    FROM events
    WHERE kind = coalesce((SELECT 'launch' FROM run WHERE key = 'untimed'), 'kernel_time');

CREATE VIEW compiles AS
    SELECT id, time_ns, duration_ns, engine, name, signature, reason, stack, file, line, function
    FROM events LEFT JOIN sites USING (stack)
    WHERE kind = 'compile';
