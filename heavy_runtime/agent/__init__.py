"""The first process of every container: it takes files and a command, and reports what happened.

It runs on its own interpreter and may import only the standard library, as little as it can.
"""
