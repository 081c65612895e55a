"""The papers' claims, each judged from stored results by one of a few rules."""
