"""Each folder here holds one model: its settings, network, own loss and named architectures."""
