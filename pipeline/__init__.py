"""Private. Settings, training, decisions, saved models, and the commands built on them."""
