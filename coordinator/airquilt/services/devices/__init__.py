"""Connecting devices that run someone else's firmware: enrolling, setting up, watching and mapping them."""
