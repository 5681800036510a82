"""Plain data and plumbing that every other layer builds on."""
