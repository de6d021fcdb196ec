"""The one way out: every request to an address that a user or a model chose goes through here."""
