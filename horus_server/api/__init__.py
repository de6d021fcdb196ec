"""The routes for tenants, accounts, keys and roles. They sit above the budgets and work that they show."""
