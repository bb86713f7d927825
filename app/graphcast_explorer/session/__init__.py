"""What one visitor has chosen and computed, and the catalogue that all visitors share."""
