"""What only some languages have. `Module.get` gives each."""
