"""The subcommands of `garf`: argument parsing and terminal output only."""
