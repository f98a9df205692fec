"""Private. What can be fitted, saved and asked for scores."""
