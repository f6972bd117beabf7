"""What all training shares: the loop, optimiser, batches, devices and weights."""
