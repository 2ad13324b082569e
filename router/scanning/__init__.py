"""Reads a program for what the edge lacks. What this misses, the edge meets when it runs."""
