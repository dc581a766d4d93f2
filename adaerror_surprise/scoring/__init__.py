"""Scores over the whole catalogue, and the lists and ranks that follow from them."""
