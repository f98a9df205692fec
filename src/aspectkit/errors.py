"""The errors that aspectkit raises on purpose."""

__all__ = ["AspectkitError", "InputError"]


class AspectkitError(Exception):
    """Work could not go on. The message gives the cause and what to do next."""


class InputError(AspectkitError, ValueError):
    """A file, an argument or a setting is wrong. The command line exits with 2."""
