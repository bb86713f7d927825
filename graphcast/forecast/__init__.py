"""What a forecast is, and where it is kept."""
