"""Evaluate policies, and write the result as one file to attach to a review."""
