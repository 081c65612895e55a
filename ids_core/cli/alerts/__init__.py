"""Verdicts in the forms that a person or another program reads.

- `lines` chooses what to write. `csv_format` and `json_format` write it, with `values`.
- `attribution` finds the features that drove an alert.
- `groups` merges the alerts that have one source, one kind and one time window.
"""
