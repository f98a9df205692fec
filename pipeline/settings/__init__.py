"""Settings: every key, the presets, and the plan that they add up to."""
