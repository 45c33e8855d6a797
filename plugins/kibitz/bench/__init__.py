"""Speed and memory, beside plain references that compute the same thing."""
