"""Flows: from files on disk to encoded arrays."""
