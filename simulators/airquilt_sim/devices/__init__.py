"""Plays devices that run other firmware: what each sends, and how."""
