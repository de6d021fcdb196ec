"""What runs beside users' handlers, in their process. It needs only the standard library."""
