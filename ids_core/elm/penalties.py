"""The transfer ELM's two penalties. An aggregator imports them without loading an estimator."""

from numbers import Real

from ids_core._utils.checks import check_positive

# Chosen on hold-outs of KDDTrain+; docs/fltrelm.md has the reasons. The paper keeps C1 in [0, 1].
DEFAULT_C1, DEFAULT_C2 = 10.0, 8.0


def check_penalties(C1: float, C2: float) -> None:
    if not isinstance(C1, Real) or not 0 <= C1 < float("inf"):
        raise ValueError(f"C1 must be a finite number, 0 or more, not {C1!r}.")
    check_positive("C2", C2)
