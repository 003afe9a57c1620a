"""What a period's hours say: its mean map, cycles, episodes, roses and changes. See docs/history.md."""
