"""Private. The ELMo language model, its pretraining, its files and the vector cache; it knows no labels."""
