"""The ELMo language model, with its pretraining and its files."""
