"""Starting and stopping web, beat and worker."""
