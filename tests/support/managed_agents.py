"""Claude Managed Agents on loopback. A test plays the model, and makes its tool calls."""

import base64
import hashlib
import io
import json
import re
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.service import new_name

ENVIRONMENT_ID = "env_test"
ENVIRONMENT_KEY = "mock-environment-key-7f3a"
_WORK = f"/v1/environments/{ENVIRONMENT_ID}/work"
_MEMORIES = r"/v1/memory_stores/(\w+)/memories"
_LEASE_S = 60


class _Refusal(Exception):
    def __init__(self, status, kind, message="", **details):
        self.status = status
        error = {"type": kind, "message": message or kind, "details": details}
        self.body = {"type": "error", "error": error}


@dataclass
class Result:
    blocks: list
    failed: bool

    @property
    def text(self):
        return self.blocks[0]["text"]

    @property
    def notes(self):
        return "".join(block["text"] for block in self.blocks[1:])


@dataclass
class Work:
    """Its state is `queued`, `held`, `lost` or `stopped`."""

    session: "Session | None"
    token: str | None
    lease_s: float = _LEASE_S
    id: str = field(default_factory=lambda: f"work_{new_name()}")
    state: str = "queued"
    heartbeat: str = "NO_HEARTBEAT"
    stops: int = 0

    def described(self):
        secret = base64.urlsafe_b64encode(json.dumps({"sessions_token": self.token}).encode())
        data = {"type": "session", "id": self.session.id} if self.session else {"type": "other"}
        return {
            "id": self.id,
            "environment_id": ENVIRONMENT_ID,
            "data": data,
            "secret": secret.decode() if self.token else None,
        }


class Store:
    def __init__(self, memories):
        self.id = f"memstore_{new_name()}"
        self.root = f"/mnt/memory/{self.id}"
        self.memories = dict(memories)  # path to content
        self.is_down = False

    def described(self, path, full=True):
        content = self.memories[path]
        return {
            "type": "memory",
            "id": f"mem_{path.encode().hex()}",
            "path": path,
            "content": content if full else None,
            "content_sha256": hashlib.sha256(content.encode()).hexdigest(),
        }


class Session:
    def __init__(self, api, stores, read_only, skills, threads, lease_s, has_token):
        self.id = f"sesn_{new_name()}"
        self.access = dict.fromkeys(stores, "read_write") | dict.fromkeys(read_only, "read_only")
        self.skills = skills
        self.threads = threads
        self.status = "running"
        self.events = []
        self.work = None
        self._api = api
        self._lease_s = lease_s
        self._has_token = has_token

    def begin(self, name, /, *, kind="agent.tool_use", thread=None, **arguments):
        """Makes a call, and queues the session unless a worker has it."""
        with self._api.changing():
            self.status = "running"
            self.add("session.status_running")
            call = self.add(kind, name=name, input=arguments, session_thread_id=thread)
            self._go_idle(type="requires_action", event_ids=[call])
            if not self.work or self.work.state in ("lost", "stopped"):
                self.queue()
        return call

    def result(self, call):
        def answers():
            return [
                Result(event["content"], bool(event.get("is_error")))
                for event in self.events
                if call in (event.get("tool_use_id"), event.get("custom_tool_use_id"))
            ]

        (only,) = self._api.until(answers)
        return only

    def call(self, name, /, **arguments):
        return self.result(self.begin(name, **arguments))

    def bash(self, command, **arguments):
        result = self.call("bash", command=command, **arguments)
        assert not result.failed, result
        return result.text

    def queue(self):
        with self._api.changing():
            token = f"token-{new_name()}" if self._has_token else None
            self.work = Work(self, token, self._lease_s)
            self._api.work[self.work.id] = self.work

    def lose_lease(self):
        with self._api.changing():
            self.work.state = "lost"
        return self.work

    def end_turn(self):
        with self._api.changing():
            self._go_idle(type="end_turn")

    def terminate(self):
        with self._api.changing():
            self.status = "terminated"
            self.add("session.status_terminated")

    def wait_until_let_go(self):
        self._api.until(lambda: not self.work or self.work.state in ("lost", "stopped"))

    def add(self, kind, /, **fields):
        self.events.append({**fields, "type": kind, "id": f"sevt_{new_name()}"})
        return self.events[-1]["id"]

    def _go_idle(self, **reason):
        self.status = "idle"
        self.add("session.status_idle", stop_reason=reason)

    def described(self):
        stores = [
            {"type": "memory_store", "memory_store_id": s.id, "mount_path": s.root, "access": how}
            for s, how in self.access.items()
        ]
        agent = {
            "skills": [{"type": "custom", "skill_id": s, "version": "latest"} for s in self.skills],
            "multiagent": {"type": "coordinator", "agents": []} if self.threads else None,
        }
        return {"id": self.id, "status": self.status, "agent": agent, "resources": stores}


class ManagedAgents:
    def __init__(self, url):
        self.url = url
        self.work = {}
        self.sessions = {}
        self.is_closed = False
        self._stores = {}
        self._skills = {}
        self._changed = threading.Condition()

    def session(
        self, *stores, read_only=(), skills=(), threads=False, lease_s=_LEASE_S, has_token=True
    ):
        made = Session(self, stores, read_only, skills, threads, lease_s, has_token)
        self.sessions[made.id] = made
        return made

    def store(self, memories=()):
        made = Store(memories)
        self._stores[made.id] = made
        return made

    def skill(self, name, files):
        """Those that begin with `#!` are executable."""
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for path, text in files.items():
                member = zipfile.ZipInfo(f"{name}/{path}")
                member.external_attr = (0o755 if text.startswith("#!") else 0o644) << 16
                archive.writestr(member, text)
        self._skills[skill_id := f"skill_{new_name()}"] = name, buffer.getvalue()
        return skill_id

    @contextmanager
    def changing(self):
        with self._changed:
            yield
            self._changed.notify_all()

    def until(self, condition, within_s=60):
        with self._changed:
            answer = self._changed.wait_for(condition, within_s)
        assert answer, "it never happened"
        return answer

    def answer(self, method, path, query, bearer, body):
        routes = {
            f"GET {_WORK}/poll": self._poll,
            rf"POST {_WORK}/(\w+)/(ack|heartbeat|stop)": self._lease,
            r"GET /v1/sessions/(\w+)": self._session,
            r"GET /v1/sessions/(\w+)/events": self._history,
            r"GET /v1/sessions/(\w+)/events/stream": self._stream,
            r"POST /v1/sessions/(\w+)/events": self._send,
            r"GET /v1/skills/(\w+)/versions/\w+(/content)?": self._skill,
            rf"\w+ {_MEMORIES}(?:/mem_(\w+))?": self._memories,
        }
        request = _Request(method, query, bearer, body)
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, f"{method} {path}"):
                with self.changing():
                    return route(request, *match.groups())
        raise _Refusal(404, "not_found_error")

    def _poll(self, request):
        if request.bearer != ENVIRONMENT_KEY:
            raise _Refusal(401, "authentication_error", "invalid environment key")
        queued = self._changed.wait_for(
            lambda: [each for each in self.work.values() if each.state == "queued"], 0.9
        )
        return queued[0].described() if queued else None

    def _lease(self, request, work_id, action):
        work = self.work[work_id]
        if request.bearer not in (ENVIRONMENT_KEY, work.token):
            raise _Refusal(401, "authentication_error")
        if action == "ack":
            work.state = "held"
        elif action == "stop":
            work.state, work.stops = "stopped", work.stops + 1
        elif work.state == "lost" or request.query["expected_last_heartbeat"] != [work.heartbeat]:
            raise _Refusal(412, "invalid_request_error", error_code="heartbeat_precondition_failed")
        else:
            work.heartbeat = new_name()
            return {
                "last_heartbeat": work.heartbeat,
                "lease_extended": work.state == "held",
                "state": "active",
                "ttl_seconds": work.lease_s,
            }
        return work.described()

    def _holder(self, request):
        """A token is good for its own session, until its work item is stopped."""
        for work in self.work.values():
            if request.bearer == work.token and work.state != "stopped":
                return work.session
        raise _Refusal(401, "authentication_error")

    def _open(self, request, session_id):
        if request.bearer != ENVIRONMENT_KEY and self._holder(request).id != session_id:
            raise _Refusal(403, "permission_error")
        return self.sessions[session_id]

    def _session(self, request, session_id):
        return self._open(request, session_id).described()

    def _history(self, request, session_id):
        kinds = request.query.get("types[]") or request.query["types"]
        events = [each for each in self._open(request, session_id).events if each["type"] in kinds]
        return {"data": events[:: -1 if request.query.get("order") == ["desc"] else 1]}

    def _stream(self, request, session_id):
        events = self._open(request, session_id).events

        def following(sent):
            while True:
                with self._changed:
                    while len(events) == sent and not self.is_closed:
                        self._changed.wait()
                if self.is_closed:
                    return
                yield f"event: {events[sent]['type']}\ndata: {json.dumps(events[sent])}\n\n"
                sent += 1

        return following(len(events))

    def _send(self, request, session_id):
        session = self._open(request, session_id)
        for event in request.body["events"]:
            session.add(event["type"], **event)
        return {"data": []}

    def _skill(self, _, skill_id, content):
        name, archive = self._skills[skill_id]
        return archive if content else {"id": "v1", "name": name}

    def _memories(self, request, store_id, memory):
        store, body = self._stores[store_id], request.body
        access = self._holder(request).access.get(store)
        if not access or (request.method != "GET" and access == "read_only"):
            raise _Refusal(403, "permission_error")
        if store.is_down:
            raise _Refusal(503, "api_error")
        if not memory and request.method == "GET":
            full = request.query.get("view") == ["full"]
            return {"data": [store.described(path, full) for path in store.memories]}
        if not memory:
            if body["path"] in store.memories:
                raise _Refusal(409, "memory_path_conflict_error")
            store.memories[body["path"]] = body["content"]
            return store.described(body["path"])
        if (path := bytes.fromhex(memory).decode()) not in store.memories:
            raise _Refusal(404, "not_found_error")
        if request.method == "GET":
            return store.described(path)
        (expected,) = request.query.get("expected_content_sha256") or [
            body["precondition"]["content_sha256"]
        ]
        if expected != store.described(path)["content_sha256"]:
            raise _Refusal(409, "memory_precondition_failed_error")
        if request.method == "DELETE":
            del store.memories[path]
            return {"type": "memory_deleted"}
        store.memories[path] = body["content"]
        return store.described(path)


@dataclass
class _Request:
    method: str
    query: dict
    bearer: str
    body: dict | None


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            query = parse_qs(url.query)
            status, reply = 200, self.server.api.answer(self.command, url.path, query, bearer, body)
        except _Refusal as refusal:
            status, reply = refusal.status, refusal.body
        if isinstance(reply, bytes):
            kind, pieces = "application/zip", [reply]
        elif isinstance(reply, dict | None):
            kind, pieces = "application/json", [json.dumps(reply).encode()]
        else:
            kind, pieces = "text/event-stream", map(str.encode, reply)
        try:
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)
        except ConnectionError:
            pass  # a worker hangs up when it lets a session go

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def managed_agents():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.api = api = ManagedAgents(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield api
        finally:
            with api.changing():
                api.is_closed = True
            server.shutdown()
