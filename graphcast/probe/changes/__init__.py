"""The changes that an experiment can make, to the weather or inside the network."""
