"""Prints why twolane cannot reach Docker, or nothing if it can."""

from heavy_runtime.docker_engine import DockerEngine
from twolane import ServiceError

try:
    DockerEngine().close()
except ServiceError as error:
    print(error)
