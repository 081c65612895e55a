"""The deep network of Masum et al. (2021) and the Bayesian search that tunes it.

Each name is imported on first use: a fitted network predicts without JAX or Optuna.
"""

from typing import Any

import lazy_loader

from ids_core._utils.checks import require

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and name != "DNNClassifier":
        require("dnn")
    return _load(name)
