"""`blame`: find the callees behind a policy's change in size, and rules that undo it."""
