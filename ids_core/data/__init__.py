"""`Flows`, and the public data sets: their download, splits and simulation."""
