"""Private. Schemas, corpora in memory, folds and label statistics."""
