"""Private. From a plan and data to a trained system."""
