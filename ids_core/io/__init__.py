"""Reads a file of flows into `Flows`. `read` runs these steps.

`inputs` lists the files and unpacks them. `file_types` chooses the reader that splits each into a
`table`. `columns` decides what each column is, by the known `formats` and the rules in `leaks`.
`convert` parses the `cells` and the `labels`. `times` and `endpoints` read the result's `meta`.
"""
