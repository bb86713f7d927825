"""Check the weather that a model starts from, and the frames that it gives."""
