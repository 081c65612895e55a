"""Reads a file of flows into `Flows`.

The steps, in order: `source` unpacks the file. A reader in `file_types` splits it into a `table`
of cells. `columns` decides what each column is, using the known `formats` and the rules in `leaks`.
`convert` parses the `cells` and the `labels`. `read` runs these steps and builds the result.
"""
