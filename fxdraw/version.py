"""The version, apart so that any layer can read it."""

__version__ = "0.3.0"
