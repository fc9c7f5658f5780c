"""Nova and Neutron resources, each made beside its cleanup."""
