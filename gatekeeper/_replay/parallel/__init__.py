"""Spreading one replay over processes or a Dask cluster, with the same result as one process gives."""
