"""This package writes a blind rating sheet for people, and reads their filled copies back."""
