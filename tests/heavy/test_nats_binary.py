"""Which nats-server is chosen."""

import pytest

from twolane import ServiceError
from twolane_app.nats_binary import ensure_nats_server, find_nats_server


def program_of_version(directory, version):
    directory.mkdir(exist_ok=True)
    program = directory / "nats-server"
    program.write_text(f"#!/bin/sh\necho nats-server: v{version}\n")
    program.chmod(0o755)
    return program


def test_the_path_wins_over_the_cache_unless_it_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    assert find_nats_server(tmp_path) is None
    cached = program_of_version(tmp_path / "bin", "2.10.27")
    on_path = program_of_version(tmp_path / "path", "2.10.23")
    assert ensure_nats_server(tmp_path, print) == on_path
    program_of_version(tmp_path / "path", "2.9.30")
    assert ensure_nats_server(tmp_path, print) == cached


def test_with_no_source_the_error_says_how_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(ServiceError, match="brew install nats-server"):
        ensure_nats_server(tmp_path, print)
