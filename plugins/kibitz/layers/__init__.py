"""Building blocks that the models share, and the records that pass between them."""
