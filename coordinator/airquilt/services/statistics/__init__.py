"""How a period was: each site's figures against the limits, its gaps, and who breathed what."""
