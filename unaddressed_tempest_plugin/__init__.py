"""Tempest tests for VMs on Neutron ports that have no IP address."""
