"""The clock: a schedule's slots, and what becomes of missed ones. Nothing here reads a table."""
