"""Where things are in a container. The host imports this module too."""

UID = 1000
WORKSPACE = "/workspace"
HOME = "/home/user"  # in a sandbox, the same directory
PATH_VARIABLE = "TWOLANE_PATH"  # from which a login shell in a sandbox gets its PATH back
PROXY_PORT = 61080  # on the container's loopback, above the ports that the kernel hands out

VOLUME = "/.twolane"  # read-only
RUNTIME = f"{VOLUME}/runtime"
PACKAGE = "twolane_agent"
LAUNCHERS = f"{RUNTIME}/launchers"
KERNELS = f"{RUNTIME}/kernels"
# Started through its own loader, the interpreter needs nothing from the job's image.
LOADER = "lib/loader"
INTERPRETER = "bin/python"

SOURCES = "/.twolane-job"  # in memory: holds a program that is not in the working directory
CALL = f"{SOURCES}/call.json"  # if there is a handler to call: {"input": ...} or {"request": ...}
VALUE = f"{SOURCES}/value.json"  # where a launcher writes what the handler returned
START_SCRIPT = f"{SOURCES}/start-script"
EXPORTS = f"{SOURCES}/exports"  # the environment with which that ended

LENDER = "/.twolane-lender"  # read-only: another checkout, in a container that runs no job


def python_command(runtime: str) -> list[str]:
    loader = [f"{runtime}/{LOADER}", "--library-path", f"{runtime}/lib"]
    return [*loader, f"{runtime}/{INTERPRETER}", "-I", "-S", "-X", "utf8"]
