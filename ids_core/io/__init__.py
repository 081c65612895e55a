"""Reads a file of flows into `Flows`.

The steps, in order: `inputs` lists the files, and `source` unpacks each one or follows a pipe. A
reader in `file_types` splits it into a `table` of cells, within the `limits`. `columns` decides
what each column is, using the known `formats` and the rules in `leaks`. `convert` parses the
`cells` and the `labels`. `read` runs these steps. `times` and `endpoints` read the result's `meta`.
"""
