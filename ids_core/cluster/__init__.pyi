from .fit import fit_parquet as fit_parquet
