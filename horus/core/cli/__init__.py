"""What every command shares: options, errors and printing."""
