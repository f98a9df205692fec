"""The normal form, words, sentences and clauses."""
