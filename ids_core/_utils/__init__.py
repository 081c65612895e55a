"""General helpers: blocks of rows, checks, atomic writes and extras."""
