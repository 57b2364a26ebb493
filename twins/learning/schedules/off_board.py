"""Training at each vehicle's isolated twin, which is wired to the server.

In the first half of a round, connected vehicles upload their new samples and fetch the model. In
the second, twins train on whatever they hold, whether or not their vehicle is in coverage.
"""

from functools import partial

import numpy as np

from twins.learning.deployment import Deployment, Process
from twins.learning.ledger import Attempt
from twins.learning.schedules.synchronous import close
from twins.learning.task import Samples


def run(fleet: Deployment) -> Process:
    env, network, held = fleet.env, fleet.network, dict[int, Samples]()
    for number in range(1, fleet.settings.rounds + 1):
        yield fleet.opening(number)
        opened_ns = fleet.now
        attempts, connected = fleet.roll_call(network.connected)
        for vehicle, samples in fleet.samples(connected).items():
            env.process(_upload(fleet, vehicle, attempts[vehicle], samples, held))
            if fleet.ledger.completed:
                env.process(_download(fleet, vehicle, attempts[vehicle]))
        fleet.unfinished = partial(close, fleet, number, opened_ns, None, attempts)
        yield env.timeout(fleet.deadline // 2)

        candidates = [twin for twin in sorted(held) if twin in attempts]
        opened = None
        if twins := {twin: held[twin] for twin in fleet.server.choose(number, candidates)}:
            opened = fleet.server.open(number, fleet.learner_for(twins), twins)
            for twin in opened.invited:
                env.process(_train(fleet, attempts[twin], twins[twin]))
        closing = env.timeout(opened_ns + fleet.deadline - fleet.now)
        yield from fleet.until(closing, partial(close, fleet, number, opened_ns, opened, attempts))
    yield from fleet.spread_final_model()


def _upload(
    fleet: Deployment, vehicle: int, attempt: Attempt, samples: Samples, held: dict[int, Samples]
) -> Process:
    # A label takes one byte.
    size = _new_rows(held.get(vehicle), samples) * (samples.x[0].nbytes + 1)
    if size:
        attempt.outcome, attempt.upload = (
            "samples_late",
            fleet.network.transfer(vehicle, size, "up"),
        )
        yield attempt.upload
        if not attempt.ended:
            held[vehicle], attempt.uploaded_ns = samples, fleet.now
            if not attempt.samples:
                attempt.outcome = "not_chosen" if _in_time(fleet) else "samples_late"


def _in_time(fleet: Deployment) -> bool:
    return fleet.now % fleet.settings.round_every < fleet.deadline // 2


def _download(fleet: Deployment, vehicle: int, attempt: Attempt) -> Process:
    weights = fleet.server.weights
    attempt.download = fleet.download(vehicle, weights.nbytes)
    yield attempt.download
    if not attempt.ended:
        attempt.downloaded_ns = fleet.now
        fleet.install(vehicle, weights)


def _train(fleet: Deployment, attempt: Attempt, samples: Samples) -> Process:
    """This costs the vehicle neither time nor energy."""
    attempt.outcome, attempt.samples = "training_late", len(samples.training)
    yield fleet.env.timeout(fleet.work(fleet.settings.twin_accelerator, attempt.samples).time_ns)
    if not attempt.ended:
        attempt.outcome, attempt.trained_ns = "joined", fleet.now


def _new_rows(before: Samples | None, now: Samples) -> int:
    """Samples come oldest first, so the new ones follow the last that the twin already has."""
    if before is None:
        return len(now)
    # Under privacy, what is sent must not depend on which windows happen to look alike.
    old, new = (each.x if each.messages is None else each.messages for each in (before, now))
    rows = new[: len(before)].reshape(min(len(before), len(now)), -1)
    known = np.flatnonzero((rows == old[-1].ravel()).all(axis=1))
    return len(now) - (int(known[-1]) + 1 if len(known) else 0)
