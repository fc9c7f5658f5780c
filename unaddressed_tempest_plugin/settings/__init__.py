"""From tempest.conf to typed values and accounts."""
