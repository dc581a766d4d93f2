"""Learning factors and biases from ratings."""
