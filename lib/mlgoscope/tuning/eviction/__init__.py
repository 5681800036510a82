"""Tuning an eviction policy: try other weights in every function, and move towards the cheaper."""
