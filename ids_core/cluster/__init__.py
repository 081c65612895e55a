"""Work on a Dask cluster: training from Parquet files, and running the notebooks' jobs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
