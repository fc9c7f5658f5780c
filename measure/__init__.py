"""Measures the plugin on the lab. Each module is one tox environment; see docs/measurements.rst."""
