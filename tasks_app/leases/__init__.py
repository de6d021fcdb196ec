"""Heartbeats of beats and workers, and what follows when one stops."""
