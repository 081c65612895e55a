"""Adapting a detector to changed traffic, with a few labels.

- `steps` has `suggest` and `adapt`, which check their arguments and call the rest.
- `pool` finds the distinct flows of the new traffic, samples them and encodes them.
- `process` is the Gaussian process that models where the old detector is wrong.
- `picking` chooses the flows whose labels would teach that process most.
- `correction` fits the process to the labels, and gives the adapted detector's verdicts.

Every constant was chosen on the design stage of `studies.shifts`.
"""
