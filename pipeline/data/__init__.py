"""Data: the user's files, opened as the settings say."""
