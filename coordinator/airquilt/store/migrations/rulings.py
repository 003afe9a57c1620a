"""Version 3: unconfirmed values, twin instruments, and the operator's rulings."""

STATEMENTS = [
    # A ruling is a verdict that answers an episode of this family of kinds. While `lasting`, it has no end yet.
    "ALTER TABLE verdicts ADD COLUMN answers TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE verdicts ADD COLUMN lasting INTEGER NOT NULL DEFAULT 0",
    # Earlier calibrations were made for a node's first instrument, not for the mean of two.
    "ALTER TABLE calibrations ADD COLUMN paired INTEGER NOT NULL DEFAULT 0",
    # Earlier flags took real pollution for faults.
    "INSERT INTO unexamined SELECT DISTINCT day, 1 FROM hours WHERE day NOT IN (SELECT day FROM unexamined)",
    "DELETE FROM settings WHERE name = 'examined'",
    # The next cycle makes results anew. Those that open alerts rest on stay, or the alerts would close meanwhile.
    "DELETE FROM results WHERE kind NOT IN ('sites', 'faults', 'patterns hosvd', 'patterns mpca')",
]
