ALTER TABLE inbox ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE blocks ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE hours ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE long_means ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE streams ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE streams ADD COLUMN recalled TEXT;
ALTER TABLE streams ADD COLUMN held_copy TEXT NOT NULL DEFAULT '[]';
UPDATE streams SET held_copy = held;
DROP INDEX blocks_of_channel;
CREATE INDEX blocks_of_channel ON blocks (channel, day, last_hour, checksum);
CREATE INDEX imported_blocks ON blocks (channel, day) WHERE import IS NOT NULL;
DROP VIEW visible_blocks;
CREATE VIEW visible_blocks AS SELECT * FROM blocks
    WHERE import IS NULL OR import IN (SELECT id FROM imports WHERE finished_ms IS NOT NULL);
CREATE TABLE damaged (  -- a row for each node and day that a damaged row may have held
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL REFERENCES nodes,
    day INTEGER NOT NULL,
    source TEXT NOT NULL,  -- where it can be had again: node, file or readings
    file TEXT NOT NULL,
    found_ms INTEGER NOT NULL,
    fetched INTEGER NOT NULL DEFAULT 0,
    content BLOB NOT NULL  -- the cells of the damaged row, with the first of its nodes and days
);
CREATE INDEX damaged_of_node ON damaged (node, day);
CREATE INDEX deployments_of_site ON deployments (site, end_ms);
ALTER TABLE nodes ADD COLUMN reference INTEGER NOT NULL DEFAULT 0;
UPDATE nodes SET reference = 1 WHERE id IN (
    SELECT d.node FROM deployments d JOIN sites ON sites.id = d.site WHERE sites.reference = 1
    AND (d.id = (SELECT min(id) FROM deployments WHERE node = d.node)
         OR d.id = (SELECT min(id) FROM deployments WHERE site = d.site))
    AND NOT EXISTS (
        SELECT 1 FROM deployments guest JOIN sites s ON s.id = guest.site JOIN deployments host ON host.site = s.id
        WHERE guest.node = d.node AND guest.id <= d.id AND s.reference = 1
        AND host.id < guest.id AND host.start_ms < guest.end_ms AND guest.start_ms < host.end_ms));
ALTER TABLE sites DROP COLUMN reference;
CREATE TABLE changes (  -- to where nodes were and what they are, until they are undone
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made_ms INTEGER NOT NULL,
    summary TEXT NOT NULL,
    body TEXT NOT NULL  -- the nodes that it concerns, and each fact as it was before and after
);
ALTER TABLE jobs ADD COLUMN committed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN ticket TEXT;
ALTER TABLE verdicts ADD COLUMN answers TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD COLUMN lasting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calibrations ADD COLUMN paired INTEGER NOT NULL DEFAULT 0;
INSERT INTO unexamined SELECT DISTINCT day, 1 FROM hours WHERE day NOT IN (SELECT day FROM unexamined);
DELETE FROM settings WHERE name = 'examined';
DELETE FROM results WHERE kind NOT IN ('sites', 'faults', 'patterns hosvd', 'patterns mpca');
PRAGMA user_version = 3;
