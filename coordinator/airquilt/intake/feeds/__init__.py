"""Services that we poll. Each is a declaration, and `polling` runs them all."""
