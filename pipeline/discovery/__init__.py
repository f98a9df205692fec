"""Aspects that are proposed from the reviews themselves."""
