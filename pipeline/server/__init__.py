"""The HTTP server; its routes are the public part."""
