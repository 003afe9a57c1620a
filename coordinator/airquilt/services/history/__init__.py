"""What any period was like: its maps, cycles, episodes, roses, faults and changes."""
