"""Installs packages, as root, in a container that then becomes an image.

The agent's Python runs this, so the image needs no shell, and no name ever meets one. That Python
has few extension modules, and so no `subprocess`.
"""

import json
import os
import shutil
import signal
import sys

# Holds the orders and their credentials, and goes before the image is made.
SCRATCH = os.path.dirname(__file__)
KEPT = "/opt/twolane"
NPM_PREFIX = f"{KEPT}/npm"
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_UNATTENDED = {
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_NO_INPUT": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "npm_config_update_notifier": "false",
}


def find(*tools: str) -> str | None:
    return next(filter(None, map(shutil.which, tools)), None)


def require(kind: str, *tools: str) -> str:
    return find(*tools) or sys.exit(
        f"The image has no {' or '.join(tools)} on its PATH, which `packages.{kind}` needs."
    )


def exit_code_of(*command: str) -> int:
    child = os.posix_spawn(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def run(*command: str) -> None:
    code, tool = exit_code_of(*command), os.path.basename(command[0])
    if code == -signal.SIGKILL:
        sys.exit(f"{tool} was killed, most likely for passing `build_memory_mb` under `[images]`.")
    if code:
        sys.exit(f"{tool} ended with exit code {code}.")


def install_apt(names: list[str]) -> None:
    apt = [require("apt", "apt-get"), "--quiet", "--yes", "-o", "Dpkg::Use-Pty=0"]
    if bundle := os.environ.get("SSL_CERT_FILE"):
        apt += ["-o", f"Acquire::https::CaInfo={bundle}"]
    run(*apt, "update")
    run(*apt, "install", "--no-install-recommends", "--", *names)
    run(*apt, "clean")
    shutil.rmtree("/var/lib/apt/lists", ignore_errors=True)  # they are named after the mirror


def install_pip(names: list[str]) -> None:
    run(require("pip", "python", "python3"), "-m", "pip", "install", "--", *names)


def install_npm(names: list[str]) -> dict[str, str]:
    npm, modules = require("npm", "npm"), f"{NPM_PREFIX}/node_modules"
    os.makedirs(modules, exist_ok=True)
    options = ["--prefix", NPM_PREFIX, "--no-audit", "--no-fund", "--no-package-lock"]
    run(npm, "install", *options, "--", *names)
    remove(f"{modules}/.package-lock.json")  # it holds the registry's address
    # Above /workspace, where both `require` and `import` look. `import` ignores NODE_PATH.
    link_modules(modules, "/node_modules")
    return {"PATH": f"{modules}/.bin:{os.environ['PATH']}"}


def link_modules(installed: str, visible: str) -> None:
    """One by one, since the image may have modules of its own there."""
    os.makedirs(visible, exist_ok=True)
    for name in os.listdir(installed):
        if name.startswith("@"):
            link_modules(f"{installed}/{name}", f"{visible}/{name}")
        else:
            remove(f"{visible}/{name}")
            os.symlink(f"{installed}/{name}", f"{visible}/{name}")


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def prepare_matplotlib() -> dict[str, str]:
    python = find("python", "python3")
    if python is None or "MPLBACKEND" in os.environ:
        return {}
    modules, cache = f"{KEPT}/python", f"{KEPT}/matplotlib"
    os.environ["MPLCONFIGDIR"] = cache
    os.environ["PYTHONUSERBASE"] = "/home/user/.local"  # a Dockerfile's pip may install there
    if exit_code_of(python, f"{SCRATCH}/matplotlib_setup.py", modules):
        return {}
    os.chmod(cache, 0o777)  # matplotlib will not read a cache in a folder that it cannot write
    return {
        "MPLBACKEND": "module://twolane_figures",
        "MPLCONFIGDIR": cache,
        "PYTHONPATH": ":".join(filter(None, [os.environ.get("PYTHONPATH"), modules])),
    }


def main() -> None:
    with open(f"{SCRATCH}/orders.json") as file:
        orders = json.load(file)
    # The worker keeps the time too, but may die first.
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The build ran out of time."))
    signal.alarm(orders["seconds"])
    os.umask(0o022)
    home, temporary = f"{SCRATCH}/home", f"{SCRATCH}/tmp"
    for folder in (home, temporary):
        os.mkdir(folder)
    os.chmod(temporary, 0o1777)
    os.chdir(home)  # empty, so that no name is taken for a local file
    os.environ.setdefault("PATH", _USUAL_PATH)
    os.environ.update(_UNATTENDED | orders["env"], HOME=home, TMPDIR=temporary)

    packages = orders["packages"]
    variables: dict[str, str] = {}
    if "apt" in packages:  # first, since it may bring the other two, or a compiler for them
        install_apt(packages["apt"])
    if "pip" in packages:
        install_pip(packages["pip"])
    if "npm" in packages:
        variables |= install_npm(packages["npm"])
    variables |= prepare_matplotlib()

    os.chdir("/")
    shutil.rmtree(SCRATCH)
    os.makedirs(KEPT, exist_ok=True)
    with open(f"{KEPT}/variables.json", "w") as file:
        json.dump(variables, file)


if __name__ == "__main__":
    main()
