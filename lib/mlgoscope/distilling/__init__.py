"""Turn a policy into a few rules."""
