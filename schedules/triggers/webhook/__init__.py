"""What a webhook's request proves, and what it says. Nothing here reads a table."""
