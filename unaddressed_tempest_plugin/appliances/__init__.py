"""What the middle VM becomes."""
