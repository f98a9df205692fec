"""Labels: schemas, corpora, descriptions, folds and statistics."""
