"""The handlers that ship with Horus."""
