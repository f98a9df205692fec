"""The command line: each command's options, and the handling of errors."""
