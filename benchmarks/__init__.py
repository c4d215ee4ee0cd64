"""Each path beside its peer, on the same input in the same run: `python -m benchmarks`."""
