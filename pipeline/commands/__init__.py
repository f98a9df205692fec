"""Private. The work behind each command."""
