"""E2B's API, as its SDKs speak it. Every route acts through the client, as the caller."""
