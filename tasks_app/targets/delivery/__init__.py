"""Results, questions and alerts on their way to people. Each delivery is a task of its own."""
