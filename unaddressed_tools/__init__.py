"""The command unaddressed-tempest: `run`, `check`, `report` and `cleanup`."""
