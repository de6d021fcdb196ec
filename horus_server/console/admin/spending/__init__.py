"""The screens for usage and budgets."""
