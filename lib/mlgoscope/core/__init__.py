"""Plumbing that every other layer builds on: errors, limits, files, the cache and the worker."""
