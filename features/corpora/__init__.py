"""Reading labelled tables, in any layout, as a `Corpus`."""
