"""Identify, write and store forecasts."""
