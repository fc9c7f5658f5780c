"""Probes, wanted against observed, and where a packet was lost."""
