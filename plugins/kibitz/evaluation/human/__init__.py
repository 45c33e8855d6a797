"""Human evaluation: a blind sheet out, and the raters' filled copies back."""
