"""Read a policy in any of its forms into one `Model`."""
