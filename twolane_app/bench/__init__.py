"""Measures the service from outside, as its clients see it."""
