"""One folder a model: its config, its network and its named architectures."""
