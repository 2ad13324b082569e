"""The service's HTTP port, and what the routes on it share."""
