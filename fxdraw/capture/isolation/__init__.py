"""Tracing and running the user's model without changing it, or the process around it.

`sandbox.py` puts the parts together, and is the place to start reading.
"""
