-- A cache of version 1, dumped from one that the released agent wrote. Never edit it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    boot TEXT NOT NULL,
    kept TEXT NOT NULL,  -- JSON ranges that are in `readings`
    held TEXT NOT NULL   -- JSON ranges that the coordinator has receipted
);
CREATE TABLE layouts (
    id INTEGER PRIMARY KEY,
    names TEXT NOT NULL UNIQUE  -- JSON: the channel, then the labels
);
CREATE TABLE readings (
    stream INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    layout INTEGER NOT NULL,
    uptime_ms INTEGER NOT NULL,
    wall_ms INTEGER NOT NULL,
    clock_set INTEGER NOT NULL,
    period_ms INTEGER NOT NULL,
    numbers BLOB NOT NULL,  -- little-endian doubles, one for each label
    PRIMARY KEY (stream, seq)
) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "_sqlite_migrations" VALUES(1,'agent','m001_cache','2027-01-02 09:39:04.940117+00:00');
INSERT INTO "layouts" VALUES(1,'["json", "pm25 (ug/m3)"]');
INSERT INTO "layouts" VALUES(2,'["json", "pm25 (ug/m3)", "no2 (ppb)"]');
INSERT INTO "notes" VALUES('node','{"name": "market", "id": "node"}');
INSERT INTO "notes" VALUES('command','{"message": {"interval_s": 30}}');
INSERT INTO "notes" VALUES('anchors of boot-0','[[5, 1800000000000]]');
INSERT INTO "readings" VALUES(1,0,1,0,1800000000000,0,60000,X'0000000000000000');
INSERT INTO "readings" VALUES(1,1,2,60000,1800000000001,1,60000,X'922449922449C23F000000000000F83F');
INSERT INTO "readings" VALUES(1,2,1,120000,1800000000002,1,60000,X'922449922449D23F');
INSERT INTO "readings" VALUES(1,3,2,180000,1800000000003,0,60000,X'DBB66DDBB66DDB3F0000000000000C40');
INSERT INTO "readings" VALUES(1,4,1,240000,1800000000004,1,60000,X'922449922449E23F');
INSERT INTO "readings" VALUES(1,5,2,300000,1800000000005,1,60000,X'B76DDBB66DDBE63F0000000000001640');
INSERT INTO "readings" VALUES(2,0,1,360000,1800000000006,0,60000,X'DBB66DDBB66DEB3F');
INSERT INTO "readings" VALUES(2,1,2,420000,1800000000007,1,60000,X'000000000000F03F0000000000001E40');
INSERT INTO "readings" VALUES(2,2,1,480000,1800000000008,1,60000,X'922449922449F23F');
INSERT INTO "readings" VALUES(2,3,2,540000,1800000000009,0,60000,X'254992244992F43F0000000000002340');
INSERT INTO "readings" VALUES(2,4,1,600000,1800000000010,1,60000,X'B76DDBB66DDBF63F');
INSERT INTO "readings" VALUES(2,5,2,660000,1800000000011,1,60000,X'499224499224F93F0000000000002740');
INSERT INTO "streams" VALUES(1,'8336afcf302c88e1','node','boot-0','[[0, 6]]','[[0, 2]]');
INSERT INTO "streams" VALUES(2,'ce24ab5f92b42f50','node','boot-1','[[0, 6]]','[[0, 2]]');
