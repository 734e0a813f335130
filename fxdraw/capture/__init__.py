"""From models and FX graphs to plain graph data."""
