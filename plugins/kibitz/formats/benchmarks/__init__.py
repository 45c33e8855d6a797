"""This package reads the published benchmarks' files, in the layouts that their authors use."""
