"""Across the papers: one leaderboard, held-out attack types, and the claims table."""

import lazy_loader

from ids_core._utils.extras import require

require("notebooks")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
