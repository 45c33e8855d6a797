"""Protocols, trivial baselines, and the reports that compare models under them."""
