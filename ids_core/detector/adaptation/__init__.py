"""Adapting a detector to changed traffic, with a few labels.

- `steps` has `suggest` and `adapt`, which check their arguments and call the rest.
- `pool` finds the distinct flows of the new traffic, samples them and encodes them.
- `process` is the Gaussian process that predicts labels, and the distance between flows.
- `picking` chooses the flows whose labels would teach that process most.
- `correction` reverses old verdicts near the labelled flows on which they were wrong.

Every constant was chosen on the design stage of `studies.shifts`.
"""
