"""The steps of `make train`: split, check the data's health, compare methods, write a page."""
