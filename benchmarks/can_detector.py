"""The packed CAN detector beside batched Brevitas, on one core and attack-free traffic.

Both run coarse to fine, so both skip the fine stage, and Brevitas gets its best batch size. The
paper's shapes have untrained weights, normalised on this traffic so that every layer is busy.
"""

import time
from dataclasses import replace

import numpy as np
import torch

from sim.can.build import build_car
from sim.can.drives import record_drive
from sim.can.settings import BusSettings
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import SIDE, pixels
from twins.can_ids.layers import PAPER_CHANNELS
from twins.can_ids.model import MODELS, SUFFIX, load_model
from twins.can_ids.network import Bnn
from twins.can_ids.recipe import CanTraining
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.training.descent import recalibrate_norms
from twins.can_ids.training.pipeline import untrained

PAPER_SHAPES = [("unpruned", PAPER_CHANNELS, 10), ("CH-pruned", (39, 54, 33, 10, 192), 60)]
PAPER_HIDDEN = 64
PEER_WINDOWS = 256


def microseconds_each(work, count, repeats):
    """By the wall clock: CPU time would count BLAS threads that still spin from building tables."""
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times)) / count * 1e6


def normal_windows(model, frames):
    rows = Encoder(model.encoding).rows(frames)
    return rows[: len(rows) // SIDE * SIDE].reshape(-1, SIDE, rows.shape[1])


def quiet_model(channels, frames):
    sedan = load_model("sedan")
    recipe = CanTraining(channels=channels, hidden=PAPER_HIDDEN)
    model = untrained(sedan.encoding, sedan.classes, recipe, seed=0)
    network = Bnn.of(model)
    recalibrate_norms(network, normal_windows(model, frames)[:PEER_WINDOWS])
    # Like a trained head, it all but never alarms.
    network.blocks["fc3"].norm.bias.data.fill_(-4.0)
    return replace(model, parameters=network.export())


def compare(name, model, frames, target=None):
    windows = normal_windows(model, frames)
    network, engine = Bnn.of(model), Engine(replace(model, unknown=None), threads=1)
    images = torch.from_numpy(pixels(windows[:PEER_WINDOWS])).float()
    images = images.contiguous(memory_format=torch.channels_last)
    if not np.array_equal(engine.classify(windows[:PEER_WINDOWS]), network.verdicts(images)):
        raise SystemExit(f"{name}: the verdicts differ from Brevitas'")

    def brevitas(batch):
        return lambda: [network.verdicts(part) for part in images.split(batch)]

    peer = min(microseconds_each(brevitas(batch), PEER_WINDOWS, 3) for batch in (16, 64, 256))
    one, every = Engine(model, threads=1), Engine(model)
    ours = microseconds_each(lambda: one.judge(windows), len(windows), 9)
    both = microseconds_each(lambda: one.both_stages(windows), len(windows), 5)
    shared = microseconds_each(lambda: every.judge(windows), len(windows), 9)
    print(
        f"{name:<16}{peer:>10.0f}{ours:>9.2f}{peer / ours:>7.0f}x"
        f"{f'{target}x' if target else '-':>8}{both:>13.2f}{shared:>11.2f}"
    )


def main():
    torch.set_num_threads(1)
    frames = record_drive(build_car(BusSettings()), (), 100 * 10**9, seed=0).frames
    print("Microseconds an image")
    print(f"{'':<16}{'Brevitas':>10}{'packed':>9}{'ratio':>8}{'target':>8}", end="")
    print(f"{'both stages':>13}{'all cores':>11}")
    for name, channels, target in PAPER_SHAPES:
        compare(name, quiet_model(channels, frames), frames, target)
    for path in sorted(MODELS.glob(f"*{SUFFIX}")):
        compare(path.stem, load_model(path.stem), frames)


if __name__ == "__main__":
    main()
