"""Private. Files, text and label statistics; nothing here imports torch."""
