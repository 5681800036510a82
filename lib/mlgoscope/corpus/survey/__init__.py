"""A corpus in DuckDB: its Parquet store, and the queries that aggregate it."""
