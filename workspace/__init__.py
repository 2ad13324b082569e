"""The versioned store: a log of commits, blobs named by their hash, and an index over both."""
