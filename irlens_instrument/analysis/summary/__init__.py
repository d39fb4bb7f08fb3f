"""What is in a recording, and what to look at first."""
