"""The estimators: parameters and equations, over the training and scoring layers."""
