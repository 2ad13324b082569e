"""Refills the tables that were made before the glue changed how tuples hash."""

import gc

for table in gc.get_objects():
    if type(table) in (dict, set) and any(key not in table for key in table):
        contents = list(table.items() if isinstance(table, dict) else table)
        table.clear()
        table.update(contents)
    elif type(table) is frozenset and any(type(k) is tuple and k not in table for k in table):
        raise RuntimeError(f"{table} cannot be hashed anew")
