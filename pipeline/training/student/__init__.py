"""Distillation: a teacher labels reviews, passages and clauses, and one clause network learns from them."""
