"""Callbacks: signed HTTP requests."""
