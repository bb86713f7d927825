"""Find and score single events: cyclones, and extremes of heat and cold."""
