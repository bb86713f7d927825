"""Looking inside the network."""
