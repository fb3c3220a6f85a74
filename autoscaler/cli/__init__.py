"""The `unitscale` command, one file a subcommand. Heavy imports wait until a command runs."""
