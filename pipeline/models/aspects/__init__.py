"""The kinds of model for aspects."""
