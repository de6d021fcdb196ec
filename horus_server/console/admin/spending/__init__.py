"""The screens for budgets, usage and write-offs."""
