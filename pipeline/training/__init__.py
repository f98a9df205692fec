"""Training: from a plan and data to a trained system."""
