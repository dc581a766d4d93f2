"""Using a fitted model: estimates, lists, neighbours, updates and the model file."""
