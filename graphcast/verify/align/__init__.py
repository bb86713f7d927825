"""Bring a forecast and its truth to the same fields, times and points, and read them."""
