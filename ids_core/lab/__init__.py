"""Helpers for the notebooks: parameters, data, grids of jobs, result tables and plots."""

import lazy_loader

from ids_core._utils.checks import require

require("notebooks")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
