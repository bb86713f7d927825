"""Run a changed forecast beside its control, and judge the response."""
