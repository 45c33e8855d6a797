"""This package joins Kibitz to fairseq-train: tasks, the ELBO, optimizers and checkpoints."""
