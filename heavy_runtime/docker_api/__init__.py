"""The parts of `DockerEngine`, one for each thing that Docker keeps."""
