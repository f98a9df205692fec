"""The report on predictions: what to fix first, where, whether it is growing, and in whose words."""
