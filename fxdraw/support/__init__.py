"""The few helpers that belong to no subject."""
