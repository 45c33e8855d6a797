"""Figures. Drawing one needs the `plot` extra."""
