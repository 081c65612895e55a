"""Testing a detector: the `split` of the flows, and the `methods` that are scored on it."""
