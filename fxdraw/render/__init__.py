"""From DOT to bytes."""
