"""The Python interface; `aspectkit.__all__` names the public part."""
