"""Logged decisions: finding the files, reading them in batches, and aggregating them."""
