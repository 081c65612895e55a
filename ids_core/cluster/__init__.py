"""Past one machine, with Dask: training from Parquet partitions, and the notebooks' grids."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
