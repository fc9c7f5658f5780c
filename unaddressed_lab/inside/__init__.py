"""What runs inside the sandbox, where this folder is /lab/inside."""
