"""A class for each aspect."""
