"""The variable table, opening files and stores, and fitting weather to a model."""
