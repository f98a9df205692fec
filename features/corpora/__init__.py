"""Private. Labelled tables to a `Corpus`."""
