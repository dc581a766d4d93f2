"""Learning from tables of features, for ratings and for top-N."""
