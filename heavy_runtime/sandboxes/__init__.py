"""Containers that last across commands."""
