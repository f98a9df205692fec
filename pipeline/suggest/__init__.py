"""Sampling of the reviews to label or to read."""
