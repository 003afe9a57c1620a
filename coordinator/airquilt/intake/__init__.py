"""The ways by which readings come in."""
