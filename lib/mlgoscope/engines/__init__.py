"""Ways to run a model. Each takes bound inputs and gives `Outputs`."""
