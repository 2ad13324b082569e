"""A snapshot is a fork of a sandbox's workspace, and an image of its other files."""

import time
from contextlib import suppress

from msgspec.structs import replace

from router.admission import check_name
from router.keys import own_workspace
from router.principal import Principal
from router.revision_desk import RevisionDesk
from router.sandboxes.admission import new_id
from router.sandboxes.hosted import HostedSandbox
from router.sandboxes.records import SnapshotRecord
from router.storage import Storage
from twolane import Limits, RequestError, TwolaneError
from twolane._messages import CommitRequest, ForkRequest
from twolane._sandbox_types import SandboxSpec, SnapshotInfo

_MOST_SNAPSHOTS = 200


async def take_snapshot(
    storage: Storage, principal: Principal, hosted: HostedSandbox, name: str | None
) -> SnapshotInfo:
    if name is not None:
        check_name("name", name)
    if len(await storage.sandboxes.snapshots(principal.name)) >= _MOST_SNAPSHOTS:
        raise RequestError("too_many_snapshots", f"You may keep {_MOST_SNAPSHOTS}. Delete some.")
    stretch, record = await hosted.awake(), hosted.record
    if stretch.plan.job.secrets:
        message = "A sandbox that has secrets takes no snapshot, since its image could hold them."
        raise RequestError("not_permitted", message)
    info = SnapshotInfo(id=new_id(), name=name, sandbox=record.info.id, created_s=time.time())
    with stretch.held():
        await stretch.steps.take_quietly()
        own = own_workspace(principal.name, info.id)
        await _fork(storage, principal, record.info.workspace, own, record.progress.version)
        try:
            await stretch.box.save_image(info.id)
        except TwolaneError:
            await forget_snapshot(storage, principal, info.id)
            raise
    snapshot = SnapshotRecord(info=info, spec=record.spec, host=record.info.host or "")
    await storage.sandboxes.save_snapshot(principal.name, snapshot)
    return info


def spec_from(snapshot: SnapshotRecord, spec: SandboxSpec) -> SandboxSpec:
    """What the new sandbox leaves unset is as the old one had it."""
    old = snapshot.spec
    return replace(
        spec,
        snapshot=snapshot.info.id,
        profile=old.profile if spec.profile is None else spec.profile,
        image=old.image,
        packages=old.packages,
        env=old.env | spec.env,
        allow_hosts=old.allow_hosts if spec.allow_hosts is None else spec.allow_hosts,
        limits=old.limits if spec.limits == Limits() else spec.limits,
    )


async def lay_out(storage: Storage, principal: Principal, snapshot_id: str, workspace: str) -> None:
    await _fork(storage, principal, own_workspace(principal.name, snapshot_id), workspace, None)


async def forget_snapshot(storage: Storage, principal: Principal, snapshot_id: str) -> None:
    await storage.sandboxes.remove_snapshot(principal.name, snapshot_id)
    own = CommitRequest(workspace=own_workspace(principal.name, snapshot_id))
    with suppress(RequestError):  # it had no files
        await RevisionDesk(storage, principal).delete(own)


async def _fork(
    storage: Storage, principal: Principal, source: str, to: str, at: int | None
) -> None:
    version = await storage.store.workspace(source).version(at, principal.key.readable(source))
    if version.children(""):
        request = ForkRequest(workspace=to, source=source, at=version.number)
        await RevisionDesk(storage, principal).fork(request)
