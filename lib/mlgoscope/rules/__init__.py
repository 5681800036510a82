"""Rules: their language, how they are put into a model, and how they are found in data."""
