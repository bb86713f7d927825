"""Runs and settings, turned into data to draw. Nothing here imports Panel."""
