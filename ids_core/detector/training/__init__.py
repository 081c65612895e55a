"""`make train` and `make detect`: split, check health, compare methods, write a page."""
