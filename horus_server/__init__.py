"""What is deployed and seen: the processes, the routes, the console and the members' page."""
