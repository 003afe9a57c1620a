"""Version 3: the operator's rulings."""

STATEMENTS: list[str] = []
