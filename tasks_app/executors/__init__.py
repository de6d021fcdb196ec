"""One executor for each kind of target, behind the interface in `base`."""
