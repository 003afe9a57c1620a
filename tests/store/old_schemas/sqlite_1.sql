CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    made_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    address TEXT UNIQUE,  -- the random id in its topics, NULL for a station known only from files
    key BLOB,             -- NULL once revoked
    added_ms INTEGER NOT NULL,
    boards TEXT NOT NULL DEFAULT '[]',
    note TEXT NOT NULL DEFAULT '',
    command_version INTEGER NOT NULL DEFAULT 0,
    interval_s REAL
);
CREATE TABLE sites (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    lat REAL,
    lon REAL,
    reference INTEGER NOT NULL,
    indoor INTEGER NOT NULL,
    features TEXT NOT NULL
);
CREATE TABLE deployments (
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    site INTEGER NOT NULL REFERENCES sites,
    start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL
);
CREATE INDEX deployments_of_node ON deployments (node, start_ms);
CREATE TABLE channels (
    id INTEGER PRIMARY KEY,
    node INTEGER REFERENCES nodes,  -- NULL while the import that brings it is unfinished
    name TEXT NOT NULL,
    rank INTEGER,                   -- its place in the node's file
    heard_ms INTEGER,
    latest_ms INTEGER,
    latest TEXT,
    UNIQUE (node, name)
);
CREATE TABLE chosen_channels (
    node INTEGER NOT NULL REFERENCES nodes,
    quantity TEXT NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    PRIMARY KEY (node, quantity)
);
CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    token TEXT NOT NULL,
    held TEXT NOT NULL DEFAULT '[]',
    beat INTEGER NOT NULL DEFAULT 0,
    UNIQUE (node, token)
);
CREATE TABLE heartbeats (  -- each node's latest
    node INTEGER PRIMARY KEY REFERENCES nodes,
    stream INTEGER NOT NULL REFERENCES streams,
    heard_ms INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    advice_version INTEGER NOT NULL,
    command_version INTEGER NOT NULL,
    growing_ms INTEGER NOT NULL,  -- since when its backlog has not shrunk
    dropped_ms INTEGER NOT NULL,  -- when it last reported more dropped readings
    health TEXT NOT NULL
);
CREATE TABLE counters (name TEXT PRIMARY KEY, value REAL NOT NULL);
CREATE TABLE clones (  -- periods in which two agents ran as one node
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL
);
CREATE TABLE refusals (
    node TEXT NOT NULL,  -- a name, or empty for an unknown sender
    reason TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    PRIMARY KEY (node, reason)
);
CREATE TABLE set_aside (  -- receipted batches with a part that could not be read
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    heard_ms INTEGER NOT NULL,
    reason TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE TABLE inbox (  -- readings as they arrived, until they are settled into blocks
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel INTEGER NOT NULL,
    dated INTEGER NOT NULL,
    labels TEXT NOT NULL,
    numbers BLOB NOT NULL  -- rows of little-endian doubles: start_ms, period_ms, stream, values
);
CREATE TABLE imports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file TEXT NOT NULL,
    started_ms INTEGER NOT NULL,
    finished_ms INTEGER,
    values_added INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '{}'  -- what it covered, and what undoing it needs
);
CREATE TABLE blocks (  -- readings of one channel, UTC day and set of labels
    id INTEGER PRIMARY KEY,
    channel INTEGER NOT NULL REFERENCES channels,
    day INTEGER NOT NULL,
    dated INTEGER NOT NULL,
    import INTEGER REFERENCES imports,
    labels TEXT NOT NULL,
    count INTEGER NOT NULL,
    packed BLOB NOT NULL
);
CREATE INDEX blocks_of_channel ON blocks (channel, day);
CREATE INDEX blocks_of_import ON blocks (import) WHERE import IS NOT NULL;
CREATE VIEW visible_blocks AS SELECT * FROM blocks
    WHERE import IS NULL OR import IN (SELECT id FROM imports WHERE finished_ms IS NOT NULL);
CREATE TABLE stale (  -- days whose hourly means must be worked out again
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel INTEGER NOT NULL,
    day INTEGER NOT NULL,
    UNIQUE (channel, day) ON CONFLICT REPLACE
);
CREATE TABLE hours (
    day INTEGER NOT NULL,
    channel INTEGER NOT NULL,
    deployment INTEGER NOT NULL,
    present INTEGER NOT NULL,  -- one bit for each hour that has a value
    labels TEXT NOT NULL,
    means BLOB NOT NULL,       -- 24 rows of little-endian doubles, in the labels' own units
    UNIQUE (day, channel, deployment)
);
CREATE INDEX hours_of_deployment ON hours (deployment, day);
CREATE TABLE long_means (  -- of the readings longer than an hour that start on a day
    day INTEGER NOT NULL,
    channel INTEGER NOT NULL,
    deployment INTEGER NOT NULL,
    labels TEXT NOT NULL,
    means BLOB NOT NULL,
    UNIQUE (day, channel, deployment)
);
CREATE TABLE verdicts (  -- the operator's, of which the later overrides the earlier
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    node INTEGER NOT NULL REFERENCES nodes,
    quantity TEXT NOT NULL,  -- empty for all
    start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL,
    good INTEGER NOT NULL,
    note TEXT NOT NULL,
    made_ms INTEGER NOT NULL,
    undone_ms INTEGER
);
CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    node INTEGER NOT NULL REFERENCES nodes,
    quantity TEXT NOT NULL,
    start_ms INTEGER NOT NULL,
    fitted_ms INTEGER,  -- the end of its co-location, if it had one
    correction TEXT NOT NULL,
    summary TEXT NOT NULL,
    made_ms INTEGER NOT NULL,
    undone_ms INTEGER
);
CREATE TABLE flags (  -- what fault detection found
    day INTEGER NOT NULL,
    deployment INTEGER NOT NULL,
    channel INTEGER NOT NULL,  -- 0 for a value that a calibration made from other signals
    quantity TEXT NOT NULL,
    kinds TEXT NOT NULL,       -- 24 words between commas, empty for a sound hour
    PRIMARY KEY (day, deployment, channel, quantity)
);
CREATE INDEX flags_of_deployment ON flags (deployment, day);
CREATE TABLE unexamined (  -- days that have changed since faults were looked for
    day INTEGER PRIMARY KEY,
    changes INTEGER NOT NULL
);
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    cause TEXT NOT NULL,
    node TEXT NOT NULL,  -- a name, or empty for the network
    message TEXT NOT NULL,
    evidence TEXT NOT NULL,
    start_ms INTEGER NOT NULL,
    opened_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    closed_ms INTEGER,
    acknowledged_ms INTEGER,
    snoozed_ms INTEGER NOT NULL DEFAULT 0,
    told INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX alerts_by_closing ON alerts (closed_ms);
CREATE INDEX alerts_by_cause ON alerts (cause, node);
CREATE TABLE notices (  -- alerts on their way to MQTT or to an Apprise URL
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    body TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_ms INTEGER NOT NULL
);
CREATE TABLE results (kind TEXT PRIMARY KEY, made_ms INTEGER NOT NULL, body TEXT NOT NULL, arrays BLOB);
CREATE TABLE advice (version INTEGER PRIMARY KEY, made_ms INTEGER NOT NULL, body TEXT NOT NULL);
CREATE TABLE jobs (  -- long work that the page has asked for
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    progress TEXT NOT NULL,
    result TEXT,
    updated_ms INTEGER NOT NULL
);
CREATE TABLE assets (name TEXT PRIMARY KEY, content BLOB NOT NULL);
PRAGMA user_version = 1;
