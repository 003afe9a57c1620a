"""Time, processes and other plumbing that every layer may use."""
