"""fairseq tasks, and the dataset that feeds them."""
