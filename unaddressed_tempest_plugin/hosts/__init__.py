# SPDX-License-Identifier: Apache-2.0
"""Asks the cloud's hosts where a packet was dropped, and by what."""
