import gzip
import io
import random

import httpx
import pytest
from e2b import (
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    SandboxException,
)

from tests.support.service import eventually

LARGE = random.Random(1).randbytes(1_500_000) + bytes(2_000_000)


@pytest.mark.parametrize("how", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=str)
@pytest.mark.parametrize("data", [b"", b"small", LARGE], ids=len)
def test_what_is_written_is_read(sandbox, name, data, how):
    written = sandbox.files.write(f"/tmp/{name}/a b", data, **how)
    assert (written.name, written.path) == ("a b", f"/tmp/{name}/a b")
    assert sandbox.files.read(written.path, format="bytes", gzip="gzip" in how) == data


def test_streams_go_in_and_out(sandbox, name):
    for source in (io.BytesIO(LARGE), iter([LARGE[:7], LARGE[7:]])):
        sandbox.files.write(f"/tmp/{name}", source)
        assert b"".join(sandbox.files.read(f"/tmp/{name}", format="stream")) == LARGE


def test_several_files_go_in_one_request(sandbox, name):
    paths = [f"{name}/é.txt", f"/tmp/{name}/b;c", f"./{name}/empty"]
    contents = ["1", "2\r\n", ""]
    files = [{"path": path, "data": data} for path, data in zip(paths, contents, strict=True)]
    assert [each.path for each in sandbox.files.write_files(files)] == [
        f"/home/user/{name}/é.txt",
        f"/tmp/{name}/b;c",
        f"/home/user/{name}/empty",
    ]
    assert list(map(sandbox.files.read, paths)) == contents


def test_a_file_is_described(sandbox, name):
    assert sandbox.files.write(name, "four", metadata={"by": "me"}).metadata == {"by": "me"}
    info = sandbox.files.get_info(name)
    assert (info.type, info.size, info.mode) == (FileType.FILE, 4, 0o644)
    assert (info.permissions, info.owner, info.group) == ("-rw-r--r--", "user", "user")
    assert info.metadata == {"by": "me"}
    assert sandbox.files.write(name, "").metadata is None

    sandbox.commands.run(f"ln -s {name} {name}.link")
    link = sandbox.files.get_info(f"{name}.link")
    assert (link.type, link.symlink_target_type) == (FileType.SYMLINK, FileType.FILE)
    assert link.symlink_target == f"/home/user/{name}"


def test_directories_are_made_listed_moved_and_removed(sandbox, name):
    files = sandbox.files
    assert files.make_dir(f"{name}/a/b")
    assert not files.make_dir(f"{name}/a")
    files.write(f"{name}/c", "")
    assert [each.name for each in files.list(name)] == ["a", "c"]
    assert [each.name for each in files.list(name, depth=2)] == ["a", "b", "c"]
    assert files.rename(f"{name}/a", f"{name}/d").type == FileType.DIR
    assert (files.exists(f"{name}/a"), files.exists(f"/workspace/{name}/d/b")) == (False, True)
    files.remove(name)
    files.remove(name)
    assert not files.exists(name)


def test_a_bad_path_says_what_is_wrong(sandbox):
    files = sandbox.files
    for attempt in (files.read, files.get_info, files.list, files.watch_dir):
        with pytest.raises(FileNotFoundException, match="missing"):
            attempt("missing")
    with pytest.raises(FileNotFoundException):
        files.rename("missing", "other")
    assert not files.exists("/etc/passwd/beneath")
    with pytest.raises(InvalidArgumentException, match="directory"):
        files.read("/tmp")
    for home in ("~", "/workspace/", "//home/user"):
        with pytest.raises(InvalidArgumentException, match="cannot be removed"):
            files.remove(home)
    with pytest.raises(SandboxException, match="/etc/passwd"):
        files.write("/etc/passwd", LARGE)


def test_a_polled_watcher_reports_changes(sandbox, name):
    sandbox.files.make_dir(f"{name}/deep")
    watcher = sandbox.files.watch_dir(name, recursive=True, include_entry=True)
    sandbox.files.write(f"{name}/deep/a", "1")
    events = watcher.get_new_events()
    assert [(each.type.value, each.name) for each in events] == [
        (kind, "deep/a") for kind in ("create", "chmod", "write")
    ]
    assert events[0].entry.path == f"/home/user/{name}/deep/a"
    watcher.stop()


def test_signed_urls_need_nothing_else(sandbox, name):
    upload = sandbox.upload_url(name, use_signature_expiration=60)
    assert httpx.post(upload, files={"file": ("elsewhere", b"signed")}).status_code == 200
    download = sandbox.download_url(name, "user")
    assert httpx.get(download).content == b"signed"

    assert httpx.get(upload).status_code == httpx.post(download).status_code == 401
    assert httpx.get(download.replace(name, "other")).status_code == 401
    expired = httpx.get(sandbox.download_url(name, use_signature_expiration=-5))
    assert expired.json() == {"code": 401, "message": "signature is already expired"}


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Encoding": "gzip"}, gzip.compress(LARGE, 1)[:-20]),
        ({"Content-Encoding": "gzip"}, b"not gzip"),
        ({"Content-Encoding": "br"}, b""),
        ({"Content-Type": "multipart/form-data; boundary=b"}, b"no form"),
        (
            {"Content-Type": "multipart/form-data; boundary=b"},
            b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + LARGE,
        ),
    ],
    ids=["short gzip", "no gzip", "brotli", "no form", "short form"],
)
def test_a_broken_upload_leaves_the_old_file(sandbox, http, envd, name, headers, body):
    sandbox.files.write(path := f"/tmp/{name}", "old")
    reply = http.post("/files", params={"path": path}, headers=envd | headers, content=body)
    assert (reply.status_code, sandbox.files.read(path)) == (400, "old")
    assert "malformed" in reply.json()["message"]


def test_a_broken_upload_leaves_no_new_file(sandbox, http, envd, name):
    headers, cut = envd | {"Content-Encoding": "gzip"}, gzip.compress(LARGE, 1)[:-20]
    assert http.post("/files", params={"path": name}, headers=headers, content=cut).is_error
    eventually(lambda: not sandbox.files.exists(name), 10)


def test_a_file_is_versioned_with_the_workspace(create, client, service, name):
    client.workspace(name).write("note.txt", "first\n")
    attached = create(metadata={"workspace": name})
    assert attached.files.read("note.txt") == "first\n"
    attached.files.write("note.txt", "second\n")

    job = client.run(language="python", code="print(open('note.txt').read())", workspace=name)
    assert (job.lane, job.stdout) == ("edge", "second\n\n")
    (span,) = client.workspace(name).blame("note.txt")
    assert attached.sandbox_id in span.commit.labels.values()
    assert service.cli("ws", "revert", name, "--job", span.commit.job).returncode == 0
    assert attached.commands.run("cat note.txt").stdout == "first\n"
