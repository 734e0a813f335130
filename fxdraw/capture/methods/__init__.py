"""The methods of capture, a module each. table.py lists them."""
