"""Talking to the database: bulk writes, raw SQL, outages and the schema."""
