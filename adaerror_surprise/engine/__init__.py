"""What every fit runs on: the block schedule, SGD, row solvers, the epoch loop, checkpoints."""
