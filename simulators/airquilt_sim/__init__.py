"""Stand-ins for hardware: a city, boards on pseudo-terminals, fleets and replays."""
