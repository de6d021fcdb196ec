"""The screens for tenants, accounts, roles and keys."""
