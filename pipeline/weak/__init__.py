"""Training from a description: a teacher labels the reviews, and an ordinary model learns from it."""
