"""Sandboxes: their records, their life, and the commit after each step."""
