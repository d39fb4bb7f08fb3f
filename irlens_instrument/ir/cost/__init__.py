"""What ops compute and move. The rules are written once, and each language has a table that leads to them."""
