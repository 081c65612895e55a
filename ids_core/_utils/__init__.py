"""General helpers: blocks and repeats of rows, checks and their messages, hashes, safe writing."""
