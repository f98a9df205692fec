"""The kinds of model, each of which can be fitted, saved and asked for scores."""
