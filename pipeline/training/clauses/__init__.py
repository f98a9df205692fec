"""Private. Teaches one clause network from the folds: texts of every length, and their pseudo-labels."""
