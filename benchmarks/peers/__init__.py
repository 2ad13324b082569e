"""Other systems, each at its best settings, as routes that the harness can time."""
