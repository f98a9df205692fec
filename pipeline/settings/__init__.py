"""Private. Every setting, the presets, and the plan that they add up to."""
