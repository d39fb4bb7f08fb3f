"""The Python interface, which `irlens` gives its public names."""
