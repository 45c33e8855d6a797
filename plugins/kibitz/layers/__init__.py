"""This package holds the neural network layers that more than one model uses."""
