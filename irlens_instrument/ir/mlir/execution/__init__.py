"""How often each operation runs: loops, branches, jumps and calls."""
