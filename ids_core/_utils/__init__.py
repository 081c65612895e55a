"""Small helpers that know nothing of flows: blocks of rows, checks, atomic writes and extras."""
