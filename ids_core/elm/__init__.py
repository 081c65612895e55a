"""Extreme learning machines and the solver that they share."""
