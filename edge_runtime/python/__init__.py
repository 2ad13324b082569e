"""The Python guest: CPython in Wasm, with the host standing in for its C library."""
