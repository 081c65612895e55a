"""Testing a detector on flows: their `split` and `health`, the `methods`, and the `evaluation`."""
