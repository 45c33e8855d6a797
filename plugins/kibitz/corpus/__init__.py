"""This package writes the prepared folder (`kibitz prepare`), and reads examples from it."""
