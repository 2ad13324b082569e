"""Runs in the sandbox, once for each call. It needs Python 3.9 and its standard library."""
