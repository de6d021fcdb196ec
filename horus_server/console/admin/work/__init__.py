"""The screens for tasks, runs, conversations and the processes that work on them."""
