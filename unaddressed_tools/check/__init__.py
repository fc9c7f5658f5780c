"""`check`: says whether a cloud and its tempest.conf are ready, and creates nothing."""
