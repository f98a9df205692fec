"""Reading and writing files as a `Table`, and finding its reviews, ratings, dates and people."""
