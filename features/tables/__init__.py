"""Private. Files to a `Table` and back, and which column is which."""
