"""The path from which notebook 48 imports."""
