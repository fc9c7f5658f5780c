"""Tests that disturb the whole cloud, and so run while no other test does. They sort last."""
