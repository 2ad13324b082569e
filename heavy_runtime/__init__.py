"""The heavy lane: a fresh container for each job."""
