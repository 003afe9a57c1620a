"""Corrections, flags and the operator's rulings, laid over what the store holds."""
