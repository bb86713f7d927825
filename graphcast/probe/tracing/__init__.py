"""Record one step inside the network, and analyse the record."""
