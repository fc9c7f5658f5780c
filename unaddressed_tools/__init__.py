# SPDX-License-Identifier: Apache-2.0
"""The command unaddressed-tempest: `run`, `check`, `report` and `cleanup`."""
