"""What changed between two programs."""
