"""The screens for tenants, accounts, roles, keys and secrets."""
