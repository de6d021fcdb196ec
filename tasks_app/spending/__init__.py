"""Money: prices, the usage ledger and budgets."""
