"""Learning factors from positives."""
