"""A model's decisions for a corpus."""
