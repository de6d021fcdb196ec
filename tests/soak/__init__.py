"""`make soak`: a deployment under random faults, audited against what its receivers saw."""
