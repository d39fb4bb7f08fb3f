"""The implementation of irlens. The public names are in the `irlens` package."""

__version__ = "0.2.0"
