"""The cohort build on Spark. `launcher` runs `driver` in a subprocess, and `mart_import` stores its output."""
