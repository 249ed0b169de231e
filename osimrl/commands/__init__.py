"""Groups of subcommands, and the options that all commands share."""
