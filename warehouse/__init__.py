"""The study directory and its DuckDB file: loaders, result tables, saved models, and running dbt."""
