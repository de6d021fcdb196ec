"""The conventions that every route of the HTTP API follows."""
