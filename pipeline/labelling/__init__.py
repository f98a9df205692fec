"""Ways to start without labels: aspects found in the reviews, and reviews chosen for labelling."""
