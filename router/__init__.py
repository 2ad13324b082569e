"""The front door: admission, policy, classification and the worker loop."""
