# SPDX-License-Identifier: Apache-2.0
"""Tests that disturb the whole cloud, and so run while no other test does. They sort last."""
