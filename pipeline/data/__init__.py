"""Private. The user's files, opened as the settings say."""
