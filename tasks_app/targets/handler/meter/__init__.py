"""A server on loopback, through which a handler's own code calls its model, and is held to its budgets."""
