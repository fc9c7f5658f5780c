"""One VM, reached through anything that gives a root shell."""
