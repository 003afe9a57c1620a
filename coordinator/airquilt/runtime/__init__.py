"""The processes of `airquilt serve`, and their supervisor."""
