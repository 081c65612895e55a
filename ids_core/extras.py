"""Optional dependencies, and how to get them."""

from importlib.util import find_spec

MODULES = {
    "dask": ("dask", "distributed"),
    "dnn": ("filelock", "jax", "optax", "optuna"),
    "federated": ("tenseal",),
    "flower": ("tenseal", "flwr"),
    "notebooks": ("IPython", "matplotlib", "papermill", "seaborn"),
}


def require(extra: str) -> None:
    """Raise an ImportError with the command that installs `extra`, unless it is installed."""
    missing = [module for module in MODULES[extra] if find_spec(module) is None]
    if missing:
        raise ImportError(
            f"This part of ids_core needs {', '.join(missing)}. "
            f'In a clone of ids-core, run: pip install ".[{extra}]"'
        )
