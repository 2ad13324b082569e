"""One request of someone who has signed in, and the answers that a view can give."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from router.job_search import EVERYONE, principals_seen_by
from router.principal import Principal
from router.profiles import Profile, may_use
from router.storage import Storage
from twolane import Client, RequestError
from twolane._channel import Channel
from twolane_app.console.rendering import render
from twolane_app.http.bodies import json_body, json_reply

T = TypeVar("T")


class Visit:
    """Views act through a principal's own subjects, so the gateway admits them as any client."""

    def __init__(
        self, request: Request, storage: Storage, profiles: Mapping[str, Profile], viewer: str
    ) -> None:
        self.storage = storage
        self.viewer = storage.roster.principals[viewer]
        self.is_admin = self.viewer.key.is_admin
        self.channel = Channel(storage.connection, self.viewer.prefix)
        self.client = Client(self.channel)
        self.path: Mapping[str, str] = request.path_params
        self.every_profile = profiles
        self.profiles = {
            name: profile for name, profile in profiles.items() if may_use(self.viewer.key, name)
        }
        self._request = request

    @property
    def principals(self) -> list[Principal]:
        """All whose jobs and sandboxes the viewer may see."""
        return principals_seen_by(self.viewer, EVERYONE, self.storage)

    @property
    def owner(self) -> Principal:
        """Of the job or sandbox that the path names."""
        return principals_seen_by(self.viewer, self.path["principal"], self.storage)[0]

    def channel_of(self, principal: Principal) -> Channel:
        return Channel(self.storage.connection, principal.prefix)

    async def as_owner(self) -> Client:
        """For a change. Another's code must never run with admin's own rights."""
        if (owner := self.owner) is not self.viewer:
            act = self._request.url.path.partition("/api")[2][:300]
            await self.storage.audit.note(self.viewer.name, "key", f"used {owner.name}'s for {act}")
        return Client(self.channel_of(owner))

    def query(self, shape: type[T]) -> T:
        return _filled(self._request.query_params, shape)

    async def form(self, shape: type[T]) -> T:
        return _filled(await json_body(self._request, dict[str, str]), shape)

    def page(self, template: str, **values: Any) -> Response:
        return render(template, visit=self, path=self.path, **values)


def done(notice: str = "", *, go: str | None = None) -> Response:
    """The script shows the notice, and that page or else the present one afresh."""
    return json_reply({"notice": notice, "go": go})


def _filled(fields: Mapping[str, str], shape: type[T]) -> T:
    """A field that was left blank counts as absent."""
    try:
        return msgspec.convert({name: it for name, it in fields.items() if it}, shape, strict=False)
    except ValueError as error:
        raise RequestError("invalid_request", f"A field is wrong: {str(error)[:300]}.") from None
