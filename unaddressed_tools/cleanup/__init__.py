"""`unaddressed-tempest cleanup`: lists, then deletes, what a killed or kept run left."""
