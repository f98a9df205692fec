"""The kinds of model for label sets."""
