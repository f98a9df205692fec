"""The reader: a model that takes a description of the aspects in place of labels."""
