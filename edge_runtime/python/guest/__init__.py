"""What runs inside the interpreter, around the program. It is Python 3.14."""
