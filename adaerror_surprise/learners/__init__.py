"""Data in, parts of a model out."""
