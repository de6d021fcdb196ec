"""What a job can do. Each kind of target is one folder."""
