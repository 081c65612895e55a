"""Extreme learning machines and the solver that they share.

Equations, tables and algorithms are numbered as in the multiple-kernel ELM paper (docs/mkelm.md),
except in `transfer`, which follows the FLTrELM paper (docs/fltrelm.md).
"""
