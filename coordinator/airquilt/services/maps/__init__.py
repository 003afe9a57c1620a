"""Making, storing and showing maps."""
