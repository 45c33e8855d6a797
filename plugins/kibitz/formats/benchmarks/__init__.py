"""The files of the published benchmarks, laid out as their authors' loaders read them."""
