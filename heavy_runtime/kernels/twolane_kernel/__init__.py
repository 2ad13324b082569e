"""The Python kernel: IPython, on the interpreter of the sandbox's image, which may be 3.8."""
