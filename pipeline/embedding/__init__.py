"""Pretraining, and reviews as a network's input."""
