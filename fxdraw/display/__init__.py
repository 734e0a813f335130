"""What the pages that fxdraw writes have in common: one safe file, and pan and zoom."""
