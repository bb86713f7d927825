"""Open weather files and stores, describe their variables, and fit them to a model."""
