"""The `irlens` command, one module per subcommand."""
