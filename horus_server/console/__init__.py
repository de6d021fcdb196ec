"""The operators' console: Django admin, on django-unfold."""
