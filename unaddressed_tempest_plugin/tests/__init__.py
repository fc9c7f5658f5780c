"""What is claimed, as Tempest tests."""
