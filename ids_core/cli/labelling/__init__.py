"""The loop for a person: suggested flows go out as a CSV file, and come back with labels.

- `loop` has the two steps, `suggest_file` and `adapt_file`.
- `label_file` writes the file, and reads it as a spreadsheet has saved it.
- `words` tells what a typed label means.
"""
