"""Version 3: "reference" moves from the site to the node, changes can be undone, and jobs cancelled in good time."""

# A guest joins another node at a reference site, to be calibrated. Version 2 showed it as a reference too,
# and the page saved its next site as one. So a node is a reference only if it was enrolled at such a site,
# or was the first there, before it had ever been a guest.
REFERENCES = """
UPDATE nodes SET reference = 1 WHERE id IN (
    SELECT d.node FROM deployments d JOIN sites ON sites.id = d.site WHERE sites.reference = 1
    AND (d.id = (SELECT min(id) FROM deployments WHERE node = d.node)
         OR d.id = (SELECT min(id) FROM deployments WHERE site = d.site))
    AND NOT EXISTS (
        SELECT 1 FROM deployments guest JOIN sites s ON s.id = guest.site JOIN deployments host ON host.site = s.id
        WHERE guest.node = d.node AND guest.id <= d.id AND s.reference = 1
        AND host.id < guest.id AND host.start_ms < guest.end_ms AND guest.start_ms < host.end_ms))
"""

CHANGES = """
CREATE TABLE changes (  -- to where nodes were and what they are, until they are undone
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made_ms INTEGER NOT NULL,
    summary TEXT NOT NULL,
    body TEXT NOT NULL  -- the nodes that it concerns, and each fact as it was before and after
)
"""

STATEMENTS: list[str] = [
    "CREATE INDEX deployments_of_site ON deployments (site, end_ms)",
    "ALTER TABLE nodes ADD COLUMN reference INTEGER NOT NULL DEFAULT 0",
    REFERENCES,
    "ALTER TABLE sites DROP COLUMN reference",
    CHANGES,
    "ALTER TABLE jobs ADD COLUMN committed INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE jobs ADD COLUMN ticket TEXT",
]
