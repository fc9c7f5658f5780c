# SPDX-License-Identifier: Apache-2.0
"""Nova and Neutron resources, each made beside its cleanup."""
