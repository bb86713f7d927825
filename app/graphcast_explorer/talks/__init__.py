"""Links, the tour, preparing a talk, and saving."""
