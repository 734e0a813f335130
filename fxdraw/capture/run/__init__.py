"""Capture by recording one forward pass. docs/development.md explains how the parts fit."""
