"""The images that jobs run in: pulled, derived from `packages`, or built from a Dockerfile."""
