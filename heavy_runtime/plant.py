"""What jobs and sandboxes share, once the lane has reached an engine."""

from msgspec import Struct

from heavy_runtime.admission import Admission
from heavy_runtime.container_supply import ContainerSupply
from heavy_runtime.container_sweeper import ContainerSweeper
from heavy_runtime.engine import Engine
from heavy_runtime.images.catalogue import ImageCatalogue


class Plant(Struct, frozen=True):
    engine: Engine
    supply: ContainerSupply
    admission: Admission
    images: ImageCatalogue
    sweeper: ContainerSweeper
