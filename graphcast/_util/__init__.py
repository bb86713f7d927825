"""Plumbing that knows nothing of weather."""
