"""Helpers for errors, progress, signals and safe writing, none of them specific to weather."""
