"""Text as n-grams, terms and word vectors, and the cache of vectors."""
