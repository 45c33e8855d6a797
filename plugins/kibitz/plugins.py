"""Importing this module makes all of Kibitz available to fairseq's commands."""

from kibitz.training import registry  # noqa: F401
