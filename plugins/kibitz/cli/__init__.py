"""This package is the `kibitz` command. A subcommand imports its heavy parts only when run."""
