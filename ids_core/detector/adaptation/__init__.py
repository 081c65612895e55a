"""Adapting a detector: the `pool` of new flows, `picking` some to label, and the `correction`.

Every constant was chosen on the design stage of `studies.shifts`.
"""
