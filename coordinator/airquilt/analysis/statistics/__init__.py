"""A period's figures for each site, and their verdicts. See docs/statistics.md.

Arrays here are (site, ...), so that each site's hours lie together for sorting.
"""
