"""Build-time tools that turn an interpreter into one pre-initialised core module."""
