"""How images are named and labelled."""

import hashlib
import re

import msgspec

from heavy_runtime.images.package_build import installer_digest
from twolane import Packages

DERIVED_REPOSITORY = "twolane-packages"
PACKAGES_LABEL = "twolane.packages"
BUILT_LABEL = "twolane.built"

# The name becomes part of a URL of the engine's API, so `..` and the like must not pass.
_IMAGE_NAME = re.compile(r"\w[\w.:-]*(/\w[\w.:-]*)*(@\w+:\w+)?", re.ASCII)
_DERIVED_NAME = re.compile(rf"{DERIVED_REPOSITORY}:[0-9a-f]{{24}}")


def is_image_name(name: str) -> bool:
    return _IMAGE_NAME.fullmatch(name) is not None


def is_derived_name(name: str) -> bool:
    return _DERIVED_NAME.fullmatch(name) is not None


def in_order(packages: Packages) -> Packages:
    return Packages(
        pip=sorted(set(packages.pip)), npm=sorted(set(packages.npm)), apt=sorted(set(packages.apt))
    )


def derived_name(base_id: str, packages: Packages) -> str:
    content = msgspec.json.encode((base_id, in_order(packages), installer_digest()))
    return f"{DERIVED_REPOSITORY}:{hashlib.sha256(content).hexdigest()[:24]}"
