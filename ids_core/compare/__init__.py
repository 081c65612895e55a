"""The leaderboard, on which all methods get the same rows and tuning, and the detector's suite."""

import lazy_loader

from ids_core._utils.extras import require

require("notebooks")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
