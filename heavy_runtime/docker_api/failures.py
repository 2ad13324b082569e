"""Docker's failures, as errors that say what to do."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from docker.errors import APIError, DockerException, ImageNotFound
from urllib3.exceptions import HTTPError

from heavy_runtime.engine import (
    IMAGE_MISSING,
    NO_ENGINE,
)
from twolane import ServiceError


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ImageNotFound as error:
        raise ServiceError(IMAGE_MISSING, f"Docker said: {error.explanation}") from error
    except APIError as error:
        raise ServiceError("engine_refused", f"Docker said: {error.explanation}") from error
    except DockerException as error:
        raise ServiceError("engine_refused", f"Docker's client said: {error}") from error
    except (OSError, HTTPError) as error:
        raise unreachable(error) from error


def unreachable(error: Exception) -> ServiceError:
    if "Permission denied" in str(error):
        return ServiceError(
            NO_ENGINE,
            "This user may not use Docker's socket, so heavy jobs cannot start. "
            "Join the `docker` group and log in again, or use rootless Docker.",
        )
    address = os.environ.get("DOCKER_HOST")
    return ServiceError(
        NO_ENGINE,
        f"Docker is not running{f' at {address}' if address else ''}, so heavy jobs cannot start. "
        "Start or install it, then run `twolane setup`.",
    )


def follow(progress: Iterator[dict[str, Any]], log: Callable[[str], None]) -> None:
    for event in progress:
        if "error" in event:
            raise ServiceError("engine_refused", f"Docker said: {event['error'].strip()}")
        if line := event.get("stream", "").rstrip():
            log(line)
