"""The tracers, which run only where the user names one or gives no inputs. Each has a module."""
