"""The first process of a sandbox's container: it serves many calls at once, for as long as asked.

Each call has a tunnel of its own. `twolane._operations` says what each takes and gives.
"""
