import os


def tree_of(folder, *, directories=True):
    """All that a workspace keeps of a folder, but for a repository's own `.git`."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if name.split("/")[0] == ".git":
            continue
        if path.is_symlink():
            found[name] = ("link", os.readlink(path))
        elif path.is_file():
            found[name] = (os.access(path, os.X_OK), path.read_bytes())
        elif directories:
            found[name] = "directory"
    return found
