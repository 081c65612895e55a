"""Across the papers: one leaderboard, held-out attack types, and the claims table."""
