"""E2B's default user, and the home where its relative paths start."""

from twolane import RequestError
from twolane._operations import User

HOME = "/home/user"  # a second mount of the versioned directory


def absolute(path: str | None) -> str:
    if not path or path == "~":
        return HOME
    return path if path.startswith("/") else f"{HOME}/{path.removeprefix('~/')}"


def user_named(name: str | None) -> User:
    if name == "root":
        return "root"
    if not name or name == "user":
        return "user"
    raise RequestError(
        "unauthenticated", f"A sandbox has no user {name[:60]!r}. There are `user` and `root`."
    )
