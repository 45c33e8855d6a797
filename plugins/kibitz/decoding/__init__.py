"""Generation: latent sampling and word filters around fairseq's own search."""
