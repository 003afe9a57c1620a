"""Version 3: changes to nodes and deployments."""

STATEMENTS: list[str] = []
