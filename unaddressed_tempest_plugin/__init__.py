# SPDX-License-Identifier: Apache-2.0
"""Tempest tests for VMs on Neutron ports that have no IP address."""
