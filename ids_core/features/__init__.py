"""From a table of flows to an estimator's input: the encoder, and feature selection."""
