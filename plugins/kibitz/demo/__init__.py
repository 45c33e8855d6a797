"""This package writes tiny synthetic corpora for `kibitz demo` and the tests."""
