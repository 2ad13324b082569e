"""The edge lane: a fresh Wasmtime instance for each job."""
