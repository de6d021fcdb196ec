"""What a worker gives a run in progress: its clock, its trace and a way to the database."""
