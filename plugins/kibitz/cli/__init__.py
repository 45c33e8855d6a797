"""The `kibitz` command: one module a subcommand, each importing its heavy parts when run."""
