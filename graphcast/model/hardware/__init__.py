"""Devices and precisions, and the memory and time that a step takes on them."""
