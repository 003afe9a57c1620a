ALTER TABLE blocks ADD COLUMN last_hour BIGINT NOT NULL DEFAULT 24;
DROP INDEX blocks_of_channel;
CREATE INDEX blocks_of_channel ON blocks (channel, day, last_hour);
CREATE INDEX slices ON blocks (day, channel) WHERE last_hour < 24;
DROP VIEW visible_blocks;
CREATE VIEW visible_blocks AS SELECT * FROM blocks
    WHERE import IS NULL OR import IN (SELECT id FROM imports WHERE finished_ms IS NOT NULL);
ALTER TABLE stale ADD COLUMN first_hour BIGINT NOT NULL DEFAULT 0;
ALTER TABLE inbox ADD COLUMN offsets BYTEA;
CREATE TABLE IF NOT EXISTS airquilt_version (version BIGINT NOT NULL);
INSERT INTO airquilt_version VALUES (2);
