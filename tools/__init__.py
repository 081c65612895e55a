"""The repository's own chores, which the Makefile runs. They are not part of the wheel."""
