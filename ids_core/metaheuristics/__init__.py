"""Nature-inspired optimisers: one short file each, and the loop that runs them.

Equations are numbered as in the multiple-kernel ELM paper (docs/mkelm.md).
"""
