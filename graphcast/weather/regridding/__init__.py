"""Bring fields to another grid: the `weights` along one axis, and the lazy `fields` that result."""
