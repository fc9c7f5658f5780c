# SPDX-License-Identifier: Apache-2.0
"""Probes, wanted against observed, and where a packet was lost."""
