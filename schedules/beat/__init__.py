"""Beat claims due slots, and does the upkeep."""
