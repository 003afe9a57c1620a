"""Checks, stores and receipts what agents send."""
