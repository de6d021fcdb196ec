"""Erasing accounts and tenants: `operations` begins it, and beat or a command carries it out."""
