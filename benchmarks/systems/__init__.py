"""The schedulers under test, as the harness drives them."""
