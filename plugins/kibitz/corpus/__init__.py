"""The prepared folder: writing it from users' files, and cutting moments out of it."""
