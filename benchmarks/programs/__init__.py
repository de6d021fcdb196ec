"""What runs in processes of its own. Nothing here imports the harness, which would weigh on the figures."""
