"""Differentiate a forecast with respect to its input and its messages."""
