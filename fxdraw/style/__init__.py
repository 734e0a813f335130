"""Palettes, themes and the typeface, for DOT and the viewer alike."""
