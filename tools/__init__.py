"""The scripts that the Makefile runs to maintain the repository. They are not part of the wheel."""
