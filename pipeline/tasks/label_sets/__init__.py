"""A set of labels for each text."""
