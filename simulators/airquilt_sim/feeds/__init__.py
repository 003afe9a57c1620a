"""Stand-ins for the services that feeds poll, on one loopback port."""
