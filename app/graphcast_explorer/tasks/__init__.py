"""Jobs, their queues, and the visitors that they run for."""
