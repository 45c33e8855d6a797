"""This package measures speed and memory, beside plain references that compute the same thing."""
