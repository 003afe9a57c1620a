"""Ingest, receipts, advice, and running a broker."""
