import pytest


@pytest.fixture(autouse=True)
def no_proofs_from_outside(monkeypatch):
    for name in ("NATS_URL", "NATS_CA", "NATS_CERT", "NATS_KEY", "NATS_CREDS"):
        monkeypatch.delenv(name, raising=False)
