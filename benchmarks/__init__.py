"""Timings and memory figures beside the peers. Run `python -m benchmarks --help`."""
