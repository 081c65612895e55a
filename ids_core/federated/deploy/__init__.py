"""Federated training between machines, over Flower. docs/federation.md is the manual."""
