"""The statistics behind each score."""
