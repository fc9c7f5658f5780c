"""The command unaddressed-tempest: `check` before a run, `report` after it."""
