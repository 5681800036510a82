"""Tuning an inliner: price its decisions by reversing them, and fit a network to the prices."""
