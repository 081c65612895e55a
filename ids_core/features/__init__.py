"""Encodes flows as an estimator's input, and selects features."""
