"""Collect activations over many dates, and learn sparse features from them."""
