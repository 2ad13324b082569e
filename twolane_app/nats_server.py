"""The service's own NATS server."""

from pathlib import Path
from typing import Any

import anyio
import msgspec
from msgspec.structs import replace

from twolane import ServiceError
from twolane._connection import open_connection, request
from twolane._home import Home
from twolane_app.children import Child
from twolane_app.identity import Identity, save_identity
from twolane_app.listening import listen, local_address
from twolane_app.nats_config import SERVICE_USER, SYSTEM_USER, server_config

STORE, PID_FILE = "nats", "nats.pid"
DEFAULT_PORT = 4222
# The server does not watch its stdin as a worker does, so a shell beside it does.
_STOP_AT_END_OF_INPUT = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@"'


class NatsServer(Child):
    def __init__(self, program: Path, home: Home, identity: Identity, host: str, port: int) -> None:
        self._log_file = home.path / "nats.log"
        self._config_file = config_file = home.path / "nats.json"
        self._home, self._host, self._port = home, host, port
        save_identity(home, identity := replace(identity, port=port))
        self.configure(identity)
        command = ["sh", "-c", _STOP_AT_END_OF_INPUT, "sh", str(program), "-c", str(config_file)]
        super().__init__("nats-server", command)
        address = local_address(host, port)
        self.service_url = f"nats://{SERVICE_USER}:{identity.service_password}@{address}"
        self._system_url = f"nats://{SYSTEM_USER}:{identity.system_password}@{address}"

    def configure(self, identity: Identity) -> None:
        config = server_config(identity, self._host, self._port, self._home.path / STORE) | {
            "log_file": str(self._log_file),
            "logfile_size_limit": 10 << 20,
            "pid_file": str(self._home.path / PID_FILE),
        }
        self._home.write_private(
            self._config_file, msgspec.json.format(msgspec.json.encode(config))
        )

    async def reload(self) -> None:
        server = (await self._ask_system("PING.IDZ"))["id"]
        for _ in range(2):  # a new account's imports work only after the second
            if error := (await self._ask_system(f"{server}.RELOAD")).get("error"):
                raise ServiceError("reload_failed", f"NATS refused its new accounts: {error}")

    async def is_ready(self) -> bool:
        while self.process.returncode is None:
            try:
                await (await open_connection(self.service_url, "probe")).close()
                return True
            except ServiceError:
                await anyio.sleep(0.02)
        return False

    def advice(self) -> str:
        return f"See {self._log_file}."

    async def has_clients(self) -> bool:
        connections = (await self._ask_system("PING.CONNZ", b'{"auth": true}'))["data"][
            "connections"
        ]
        return any(
            each["authorized_user"] not in (SERVICE_USER, SYSTEM_USER) for each in connections
        )

    async def _ask_system(self, subject: str, payload: bytes = b"") -> Any:
        connection = await open_connection(self._system_url, "probe")
        try:
            reply = await request(connection, f"$SYS.REQ.SERVER.{subject}", payload)
        finally:
            await connection.close()
        return msgspec.json.decode(reply.data)


def choose_port(host: str, asked: int | None, preferred: int | None) -> int:
    with listen(host, asked, preferred, "--port") as listener:
        return int(listener.getsockname()[1])
