"""Readings from someone else's firmware, which posts or publishes to us."""
