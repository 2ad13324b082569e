"""The program: command line, configuration, setup and supervision."""
