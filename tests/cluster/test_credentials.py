"""The other ways in which a NATS server may ask who is there."""

import base64
import json
import os
import subprocess

import nkeys
import pytest
import trustme

import twolane
from tests.cluster.nodes import passwords_in, prepare, prepared_copy
from tests.support.bare_nats import bare_nats_server
from tests.support.service import Service

_NO_LIMITS = dict.fromkeys(("subs", "data", "payload"), -1)


class Signer:
    """An operator, account or user, as `nsc` would make it."""

    def __init__(self, kind):
        self.seed = nkeys.encode_seed(os.urandom(32), kind)
        self._pair = nkeys.from_seed(self.seed)
        self.public = self._pair.public_key.decode()

    def token_for(self, subject, **claims):
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "nats": claims | {"version": 2}}
        signed = b".".join(_encoded(json.dumps(each).encode()) for each in (header, body))
        return (signed + b"." + _encoded(self._pair.sign(signed))).decode()

    def write_creds(self, file):
        user = Signer(nkeys.PREFIX_BYTE_USER)
        parts = {
            "NATS USER JWT": self.token_for(user, type="user", **_NO_LIMITS),
            "USER NKEY SEED": user.seed.decode(),
        }
        file.write_text(
            "".join(
                f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
                for name, text in parts.items()
            )
        )
        return str(file)


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _server_with(folder, configuration):
    (folder / "nats.conf").write_text(configuration)
    return bare_nats_server(folder / "store", "--config", folder / "nats.conf")


def _refusal(url):
    with pytest.raises(twolane.ServiceError) as refusal, twolane.connect_sync(url):
        pass
    return refusal.value.message


def test_a_creds_file_works_in_operator_mode_where_all_are_admin(tmp_path, monkeypatch):
    operator = Signer(nkeys.PREFIX_BYTE_OPERATOR)
    system, account, unknown = (Signer(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(3))
    limits = _NO_LIMITS | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    tokens = {
        system.public: operator.token_for(system, type="account"),
        account.public: operator.token_for(account, type="account", limits=limits),
    }
    configuration = (
        f"operator: {operator.token_for(operator, type='operator')}\n"
        f"system_account: {system.public}\n"
        f"resolver: MEMORY\nresolver_preload: {json.dumps(tokens)}\n"
    )
    with _server_with(tmp_path, configuration) as url:
        env = {"TWOLANE_NATS": url, "NATS_CREDS": account.write_creds(tmp_path / "service.creds")}
        options = ("--lanes=edge", "--http-port=0")
        with Service(tmp_path / "home", *options, config="edge.workers = 1", env=env):
            monkeypatch.setenv("NATS_CREDS", account.write_creds(tmp_path / "agent.creds"))
            with twolane.connect_sync(url) as client:
                assert client.run(language="python", code="print(1)").stdout == "1\n"
                with pytest.raises(twolane.RequestError, match="every client is admin"):
                    client.keys.add("reviewer")

        monkeypatch.setenv("NATS_CREDS", unknown.write_creds(tmp_path / "stranger.creds"))
        assert "Authorization Violation" in _refusal(url)
        whole = (tmp_path / "agent.creds").read_bytes()
        for damaged in (
            b"",
            b"\xff",
            whole[:60],
            whole.partition(b"SEED")[0],
            whole[:-60],
            whole[40:],
        ):
            (tmp_path / "stranger.creds").write_bytes(damaged)
            assert "NATS_CREDS" in _refusal(url)


def test_a_client_certificate_is_shown_to_a_server_that_asks(tmp_path, monkeypatch):
    authority, files = trustme.CA(), {}
    for name, pem in {
        "ca": authority.cert_pem,
        "server": authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "NATS_CERT": (client := authority.issue_cert("agent.test")).cert_chain_pems[0],
        "NATS_KEY": client.private_key_pem,
    }.items():
        files[name] = str(tmp_path / name)
        pem.write_to_path(files[name])
    tls = {"cert_file": files["server"], "key_file": files["server"], "ca_file": files["ca"]}
    with _server_with(tmp_path, f"tls: {json.dumps(tls | {'verify': True})}") as url:
        url = url.replace("nats:", "tls:")
        monkeypatch.setenv("NATS_CA", files["ca"])
        assert "NATS_CERT" in _refusal(url)
        for name in ("NATS_CERT", "NATS_KEY"):
            monkeypatch.setenv(name, files[name])
        with twolane.connect_sync(url) as client:
            assert client


def test_a_tls_url_is_never_served_in_the_clear(nats_url):
    assert "TLS" in _refusal(nats_url.replace("nats://", "tls://admin:secret@"))


def test_preparing_again_renews_the_certificate_and_keeps_the_rest(tmp_path):
    deploy = prepared_copy(tmp_path)
    secrets, passwords = deploy / "secrets", passwords_in(deploy)
    authority = (secrets / "ca.pem").read_bytes()
    assert "not a host's name" in prepare(deploy, "a,URI:b").stderr
    prepare(deploy, "nats.example.com", "192.0.2.1").check_returncode()
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem"]
    names = ["-verify_hostname", "nats.example.com", "-verify_ip", "192.0.2.1"]
    subprocess.run([*verify, *names, "nats/server.pem"], cwd=secrets, check=True)
    assert (passwords_in(deploy), (secrets / "ca.pem").read_bytes()) == (passwords, authority)
    assert [each.stat().st_mode & 0o077 for each in (secrets, deploy / ".env")] == [0, 0]
