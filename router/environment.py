"""The environment that a program finds, the same in both lanes."""

HOME = "/home/user"

BASE_ENVIRONMENT = {
    "HOME": HOME,
    "USER": "user",
    "PWD": "/workspace",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",  # or a stopped program would lose its last output
    "PYTHONDONTWRITEBYTECODE": "1",
}
