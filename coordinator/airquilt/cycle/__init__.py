"""The analysis cycle: from the store to results. The commands and the page call the same steps."""
