"""Enrolling, moving and removing nodes, and what each reads now."""
