"""The protocol between machines, carried by Flower. docs/federation.md is the manual."""
