# SPDX-License-Identifier: Apache-2.0
"""Measures the plugin on the lab. Each module is one tox environment; see docs/measurements.rst."""
