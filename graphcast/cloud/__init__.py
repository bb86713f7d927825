"""What comes over the network, and where it is kept."""
