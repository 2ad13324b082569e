"""`python -m tests.faults`: one run, its summary, and exit code 1 if a promise was broken."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import anyio

from tests.faults.faults import FAULTS
from tests.faults.network import enter_own_namespaces
from tests.faults.trial import Trial


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="picks the jobs and the faults")
    add("--jobs", type=int, default=1000)
    add("--faults", type=int, default=10)
    add("--kinds", nargs="+", choices=FAULTS, default=list(FAULTS), help="of fault; by default all")
    add("--edge-only", action="store_true", help="no heavy workers, and no jobs that need one")
    add("--patience", type=float, default=600, help="seconds that any recovery may take")
    add("--logs", type=Path, help="a folder for the servers' and hosts' logs")
    add("--unconditional", action="store_true", help="take the conditional write out")
    arguments = parser.parse_args()
    if arguments.jobs < 1 or arguments.faults < 0:
        parser.error("a run needs --jobs of 1 or more, and --faults of 0 or more")
    return arguments


def main():
    arguments = _arguments()
    enter_own_namespaces()
    arguments.logs = (arguments.logs or Path(tempfile.mkdtemp(prefix="twolane-faults-"))).resolve()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    print(f"Seed {arguments.seed}. Logs are in {arguments.logs}.", flush=True)
    trial = Trial(**vars(arguments))
    anyio.run(trial.run, backend_options={"use_uvloop": True})
    print(trial.summary())
    return bool(trial.violations)


sys.exit(main())
