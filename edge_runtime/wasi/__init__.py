"""WASI preview 1 commands: a job's own Wasm module, on the same file system as other guests."""
