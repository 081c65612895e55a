"""Noticing drift: a `monitor` compares the `histograms` of new flows with training's `summary`."""
