"""Fitting: the block schedule, the SGD state, the epoch driver and the learners."""
