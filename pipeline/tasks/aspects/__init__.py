"""Private. A class for each aspect."""
