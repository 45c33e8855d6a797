"""Synthetic corpora, small enough to learn in seconds, for `kibitz demo` and the tests."""
