# SPDX-License-Identifier: Apache-2.0
"""What is claimed, as Tempest tests."""
