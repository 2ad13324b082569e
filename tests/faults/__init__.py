"""Sends jobs through a three-node cluster while breaking it, then checks what was stored."""
