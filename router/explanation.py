"""Says where a job would go and why. Workers answer, since only they know what the edge lacks."""

from router.admission import id_in, parse_job, unwrapped
from router.classification import classify
from router.principal import Principal
from router.programs import program_for, snapshot_for
from router.scanning.survey import survey
from router.station import Station
from router.terms import terms_for
from twolane import Explanation

_MAX_NEEDS = 50


async def explain(station: Station, principal: Principal, message: bytes) -> Explanation:
    """Raises `RequestError` for a job that would be rejected."""
    data = await unwrapped(message, principal.name, station.storage.attachments)
    job = parse_job(data, id_in(data) or "unsent")
    terms = await terms_for(job, principal, station)
    snapshot = await snapshot_for(job, station.storage.store, terms.scope)
    program = await program_for(job, snapshot)
    choice = await classify(terms, program, snapshot, station)
    obstacle = await choice.obstacle(station)
    sightings = survey(
        job.language, program, snapshot, station.lane.gaps(job.language), only_sure=False
    )
    needs = dict.fromkeys([each.need async for each in sightings if each.need])
    return Explanation(
        lane=choice.lane,
        reason=choice.reason,
        may_move=choice.lane == "edge"
        and not (choice.stays_because or station.presence.problem("heavy")),
        needs=list(needs)[:_MAX_NEEDS],
        error=obstacle[1] if obstacle else None,
    )
