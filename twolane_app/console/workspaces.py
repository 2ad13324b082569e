"""Workspaces: their files at any version, their history, and undoing it."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from twolane import Commit
from twolane._messages import NamesRequest, StoredFile, WorkspacePage
from twolane._remote import Remote
from twolane_app.console.changes import changes_of
from twolane_app.console.rendering import MOST_PICTURE_BYTES, link, picture
from twolane_app.console.visit import Visit, done
from twolane_app.http.streaming import Streamed, Write

_Version = Annotated[int, Meta(ge=0, le=2**62)]
_MOST_LINES = 5000
_MOST_NAMES = 500
_COMMITS_A_PAGE = 50


class _Query(Struct, frozen=True):
    path: str = ""
    at: _Version | None = None
    old: _Version | None = None
    after: str = ""


class _Undoing(Struct, frozen=True):
    to: _Version | None = None
    job: str | None = None
    principal: str | None = None


class _Setting(Struct, frozen=True):
    job: str
    principal: str


async def listing(visit: Visit) -> Response:
    request = NamesRequest(visit.query(_Query).after)
    found = await visit.channel.ask("ws.names", request, WorkspacePage)
    return visit.page("workspaces", found=found)


async def files(visit: Visit) -> Response:
    asked = visit.query(_Query)
    found = await _remote(visit).listing(asked.path, asked.at, asked.after)
    names = list(found.children)
    return visit.page(
        "files",
        asked=asked,
        found=found,
        names=names[:_MOST_NAMES],
        next=names[_MOST_NAMES - 1] if len(names) > _MOST_NAMES else found.next,
        most_lines=_MOST_LINES,
        **await _preview(visit, found.file),
    )


async def download(visit: Visit) -> Response:
    asked, workspace = visit.query(_Query), visit.client.workspace(visit.path["name"])

    async def produce(write: Write) -> None:
        async for chunk in workspace.stream(asked.path, at=asked.at):
            await write(chunk)

    response = Streamed(produce, "application/octet-stream")
    response.headers["content-disposition"] = "attachment"
    return response


async def history(visit: Visit) -> Response:
    asked = visit.query(_Query)
    found = await _remote(visit).log_page(at=asked.at, path=asked.path, limit=_COMMITS_A_PAGE)
    older = found.commits[-1].version - 1 if found.commits else 0
    has_more = older > found.oldest and bool(await _remote(visit).log(1, older, path=asked.path))
    return visit.page("history", asked=asked, found=found, has_more=has_more)


async def diff(visit: Visit) -> Response:
    asked = visit.query(_Query)
    found = await _remote(visit).log_page(at=asked.at, limit=1)
    changes = await changes_of(visit, visit.path["name"], asked.old, found.newest, asked.path)
    is_one = asked.old in (None, found.newest - 1)
    commit = next((it for it in found.commits if is_one and it.version == found.newest), None)
    return visit.page("diff", asked=asked, changes=changes, commit=commit)


async def blame(visit: Visit) -> Response:
    asked = visit.query(_Query)
    spans = await visit.client.workspace(visit.path["name"]).blame(asked.path, at=asked.at)
    return visit.page("blame", asked=asked, spans=spans, most_lines=_MOST_LINES)


async def revert(visit: Visit) -> Response:
    asked, workspace = await visit.form(_Undoing), visit.client.workspace(visit.path["name"])
    return _committed(await workspace.revert(asked.to, job=asked.job, principal=asked.principal))


async def apply(visit: Visit) -> Response:
    asked, workspace = await visit.form(_Setting), visit.client.workspace(visit.path["name"])
    return _committed(await workspace.apply(asked.job, principal=asked.principal))


def _committed(commit: Commit | None) -> Response:
    if commit is None:
        return done("That would change nothing.")
    page = link("workspaces", commit.workspace, "diff", at=commit.version)
    return done(f"Committed as version {commit.version}.", go=page)


def _remote(visit: Visit) -> Remote:
    return Remote(visit.channel, visit.path["name"])


async def _preview(visit: Visit, file: StoredFile) -> dict[str, str | None]:
    fits = file.content.size <= MOST_PICTURE_BYTES
    data = await visit.channel.read(file.content) if fits else b""
    is_text = fits and b"\0" not in data
    return {
        "picture": picture(data),
        "text": data.decode("utf-8-sig", errors="replace") if is_text else None,
    }
