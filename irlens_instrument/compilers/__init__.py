"""What irlens knows of each compiler: its conventions, its own dumps, its artifacts and its profiles."""
