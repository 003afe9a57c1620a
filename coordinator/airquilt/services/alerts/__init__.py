"""One alert for each node and cause: opened, updated, closed on recovery, and told once."""
