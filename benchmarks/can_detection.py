"""The CAN detectors' accuracy: `python -m benchmarks.can_detection PART`.

`real` and `fleet` take seconds. The other parts first train models, which are kept in --work.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from commands.output import messages, print_table
from foundation.units import MICROSECOND, MILLISECOND, SECOND
from scenarios.training.can import before_first_injection, read_setup
from sim.can.attacks.bus_off import BusOff
from sim.can.attacks.drift import Drift
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.attacks.masquerade import Masquerade
from sim.can.attacks.spoof import Spoof
from sim.can.build import build_car
from sim.can.drives import record_drive
from sim.can.logs.read import read_log
from sim.can.settings import BusSettings
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import SIDE
from twins.can_ids.model import load_model, save_model
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.runtime.rules import RuleDetector, learn_rules
from twins.can_ids.training.checkpoints import Checkpoints
from twins.can_ids.training.pipeline import train
from twins.can_ids.training.report import percent, scores
from twins.can_ids.training.simulated import Drives
from twins.can_ids.training.windows import Spool

NARROW = "can_training.channels=[16,32,32,32,64]"
SEDANS = ("sedan", "sedan-unpruned")


def log_windows(model, logs, name, clean):
    """Windows of logs whose injected frames are all of class `name`."""
    spool, rules = Spool(model.encoding.planes, SIDE), learn_rules([clean])
    for frames in logs:
        truth = (frames.label > 0) * np.uint8(model.classes.index(name))
        spool.add(frames, truth, Encoder(model.encoding), RuleDetector().obey(rules))
    return spool.windows()


def trained(work, name, inputs, overrides=(), **twin):
    path = work / f"{name}.safetensors"
    if not path.exists():
        setup = read_setup(inputs, overrides, **twin)
        kept = Checkpoints(work / "checkpoints")
        model, _ = train(setup.source, setup.recipe, setup.seed, kept, messages.print)
        save_model(model, path)
    return load_model(path)


def in_windows(column):
    return column[: len(column) // SIDE * SIDE].reshape(-1, SIDE)


def counting_rule(normal, frames):
    """The simplest baseline: an unknown ID is a flood, and a surplus of ID 0x316 a spoofed RPM."""
    ids, most = in_windows(frames.can_id), (in_windows(normal.can_id) == 0x316).sum(axis=1).max()
    spoofed = np.where((ids == 0x316).sum(axis=1) > most + 1, "spoof_rpm", "normal")
    return np.where(np.isin(ids, normal.can_id).all(axis=1), spoofed, "dos")


def real(data: Path, models) -> Iterator[list]:
    yield ["model", "traffic", "windows", "right", "false alarms", "rules: missed", "false alarms"]
    normal = read_log(data / "car_hacking_normal.csv")
    cases = {
        f"real {kind}": (name, [read_log(data / f"car_hacking_{kind}.csv")])
        for kind, name in (("normal", "normal"), ("dos", "dos"), ("rpm", "spoof_rpm"))
    }
    for title, (name, [frames]) in cases.items():
        said, injected = counting_rule(normal, frames), in_windows(frames.label).any(axis=1)
        right = percent(np.mean(said == np.where(injected, name, "normal")))
        false_alarms = int(np.sum((said != "normal") & ~injected))
        yield ["counting rule", title, len(said), right, false_alarms, None, None]
    car = build_car(BusSettings(capture_mode="play"), normal)
    gear = Spoof(target="car", id=0x43F, data="01 45 60 ff 6b 00 00 00")
    injected = [
        ("spoof_gear", gear, 1140),
        *(("fuzzy", Fuzzy(target="car"), us) for us in (500, 2000, 5000, 10_000)),
    ]
    for name, attack, gap_us in injected:
        pace = {"every": gap_us * MICROSECOND, "duration": 4 * SECOND}
        starts = (SECOND + seed * 137 * MILLISECOND for seed in range(12))
        drives = [
            record_drive(
                car, [attack.model_copy(update={**pace, "start": start})], 8 * SECOND, start
            ).frames
            for start in starts
        ]
        cases[f"{name} injected into real normal, {gap_us / 1000:g} ms"] = (name, drives)
    for each in models:
        model = load_model(each)
        for title, (name, logs) in cases.items():
            name = name if name in model.classes else "spoof"
            own = scores(model, log_windows(model, logs, name, normal))
            counts = own["detection"]["fp"], own["rules"]["fn"], own["rules"]["fp"]
            yield [each, title, own["windows"], percent(own["accuracy"]), *counts]


def fleet(data: Path, models) -> Iterator[list]:
    yield [
        "model",
        "traffic",
        "windows",
        "accuracy",
        "false alarms",
        "missed",
        "rules: false alarms",
        "missed",
    ]
    drives = replace(read_setup(["sedan-training"]).source, seed=2)
    twin = replace(drives, car=build_car(BusSettings(), read_log(data / "car_hacking_normal.csv")))
    for each in models:
        model = load_model(each)
        for title, source, varied in (
            ("sedan, published rates", drives, False),
            ("sedan, up to 100 times sparser", drives, True),
            ("twin of the real capture", twin, False),
        ):
            own = scores(
                model, source.windows(model.encoding, model.classes, "test", 100_000, varied=varied)
            )
            counts = [own[key][count] for key in ("detection", "rules") for count in ("fp", "fn")]
            yield [each, title, own["windows"], percent(own["accuracy"], 3), *counts]


def twins(data: Path, work: Path) -> Iterator[list]:
    yield ["log", "image", "windows", "F1", "false alarms", "missed", "rules: F1", "target"]
    for file, name, image, spoofed, target in (
        ("can_train_and_test_dos.csv", "dos", "marked", (), 0.99),
        ("road_fuzzing_attack_1.log", "fuzzy", "marked", (), 0.98),
        ("road_correlated_signal_attack_1.log", "spoof", "plus", ("6E0",), 0.99),
    ):
        path = data / file
        changes = [NARROW, "can_training.shown=80000", f"can_training.image={image}"]
        model = trained(
            work, f"{path.stem}-{image}", [str(path)], changes, twin=True, spoofed=spoofed
        )
        clean = before_first_injection(path)
        own = scores(model, log_windows(model, [read_log(path)[len(clean) :]], name, clean))
        found, rules = own["detection"], own["rules"]
        f1, baseline = f"{found['f1']:.4f}", f"{rules['f1']:.4f}"
        yield [file, image, own["windows"], f1, found["fp"], found["fn"], baseline, target]


def plus(work: Path) -> Iterator[list]:
    yield ["attacks of", "detector", "class", "windows", "missed", "wrongly named so", "F1"]
    budget = [NARROW, "can_training.shown=140000", "can_training.false_alarm_cost=1"]
    models = {
        "IDs only": trained(work, "compact", ["compact-training"], budget),
        "plus": trained(work, "compact-plus", ["compact-plus-training"]),
    }
    for scenario, title, names in (
        ("compact-training", "IDs only", ("spoof", "replay")),
        ("compact-training", "plus", ("spoof", "replay")),
        ("compact-plus-training", "plus", ("masquerade", "suspension")),
    ):
        model, drives = models[title], replace(read_setup([scenario]).source, seed=2)
        own = scores(model, drives.windows(model.encoding, model.classes, "test", 50_000))
        for name in names:
            each = own["classes"][name]
            windows = each["tp"] + each["fn"]
            yield [scenario, title, name, windows, each["fn"], each["fp"], percent(each["f1"])]
            if title == "plus":
                yield [scenario, "rules", name, windows, own["rules"]["missed"][name], None, None]


def unknown(work: Path) -> Iterator[list]:
    """The model learns DoS and fuzzing only. Every other kind is new to it."""
    yield ["attack", "windows", "flagged", "as unknown", "rules"]
    known = "attacks=[{kind: can.dos, target: car}, {kind: can.fuzzy, target: car}]"
    changes = [known, "can_training.roaming=[]", "can_training.shown=40000"]
    model = trained(work, "compact-two-kinds", ["compact-plus-training"], changes)
    drives = replace(read_setup(["compact-plus-training"]).source, seed=2)
    further = [
        Masquerade(target="car", signal="Engine.VehicleSpeed", value=50),
        Drift(target="car", signal="Engine.VehicleSpeed", by=30),
        BusOff(target="car", id=0x2B0),
    ]
    for attack in [*drives.attacks[2:], *further, None]:
        kind = attack.label.name.lower() if attack else "normal"
        recipe = drives.recipe.model_copy(
            update={"roaming": tuple({kind} & {*drives.recipe.roaming})}
        )
        alone = Drives(drives.car, [attack] if attack else [], recipe, drives.seed)
        windows = alone.windows(
            model.encoding, alone.classes, "test", 20_000 if attack else 100_000
        )
        windows = windows[windows.labels > 0] if attack else windows
        verdicts = Engine(model).classify(windows.rows, windows.starts)
        shares = (verdicts > 0, verdicts == len(model.classes), windows.rule_alarms)
        forged = f" {attack.signal}" if getattr(attack, "signal", None) else ""
        forged += f" = {attack.value:g}" if getattr(attack, "value", None) else ""
        yield [kind + forged, len(windows), *(percent(each.mean(), 3) for each in shares)]


def main(
    part: Annotated[
        Literal["real", "fleet", "twins", "plus", "unknown"], typer.Argument()
    ] = "real",
    data: Annotated[Path, typer.Option(help="The folder of public CAN logs.")] = Path(
        "../shared/data/can"
    ),
    work: Path = Path("runs/can-detection"),
    model: Annotated[list[str] | None, typer.Option(help="For `real` and `fleet`.")] = None,
) -> None:
    tables = {
        "real": real(data, model or SEDANS),
        "fleet": fleet(data, model or SEDANS),
        "twins": twins(data, work),
        "plus": plus(work),
        "unknown": unknown(work),
    }
    header, *rows = tables[part]
    print_table(part, header, rows)


if __name__ == "__main__":
    typer.run(main)
