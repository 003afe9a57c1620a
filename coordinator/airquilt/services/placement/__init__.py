"""Advice on where the next sensors go."""
