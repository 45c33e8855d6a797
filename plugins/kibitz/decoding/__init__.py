"""This package generates comments: it adds latents and word filters to fairseq's search."""
