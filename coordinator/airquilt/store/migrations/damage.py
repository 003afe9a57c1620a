"""Version 3: blocks that are set aside."""

STATEMENTS: list[str] = []
