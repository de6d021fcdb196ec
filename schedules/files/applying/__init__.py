"""Brings the database into line with a file."""
