"""Comparing a model with a reference by running both."""
