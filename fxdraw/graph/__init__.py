"""Graphs as plain data: snapshots that hold no tensor, module or FX node."""
