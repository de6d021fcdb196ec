"""What makes a schedule's work due."""
