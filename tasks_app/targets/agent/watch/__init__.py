"""A schedule's `watch`: the model is called only for what is new at its URLs."""
