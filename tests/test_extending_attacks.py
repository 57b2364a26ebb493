"""Attacks of a user's own: the page's examples, what else they can express, and their faults."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import cantools
import numpy as np
import polars as pl
import pytest

from foundation.errors import InputError
from scenarios import load, open_run, run, sweep
from sim.beacons.attacks.table import ATTACKS as BEACON_ATTACKS
from sim.beacons.veremi.read import read_veremi
from sim.can.attacks import ATTACKS as CAN_ATTACKS
from sim.can.drives import record_drive
from sim.can.frames import EXTENDED, FD, Label
from sim.can.logs.read import read_log
from sim.can.settings import CARS
from tests.manual import DOCS, ROOT, blocks, call, commands
from tests.sim.beacons.fleet import beaconing_of, campaign, messages
from tests.sim.can.helpers import MS, SECOND, car_from, payloads_of
from tests.test_doc_commands import TINY_TRAINING
from twins.beacon_ids.model import BeaconModel

_OWN = ("A beacon attack", "A CAN attack", "Loading plug-ins")
_PARTS = (DOCS / "extending.md").read_text().split("\n## ")
PAGE = SimpleNamespace(read_text=lambda: "".join(part for part in _PARTS if part.startswith(_OWN)))
DRIFT, WOBBLE, FROM_PYTHON = blocks(PAGE, "python")
DATABASE = cantools.database.load_file(CARS / "sedan.dbc")
ENGINE = 0x316
IMPORTS = (
    "import numpy as np; from pydantic import *; from foundation.errors import *; "
    "from sim.can.attacks.base import *; from sim.can.attacks.tactic import *; "
    "from sim.can.signals import *; from sim.beacons.attacks.base import *"
)


def forget():
    for table in (CAN_ATTACKS, BEACON_ATTACKS):
        table.loaded.clear()
        table.files.clear()


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code, text in zip(
        ("drift", "wobble"), (DRIFT, WOBBLE), blocks(PAGE, "yaml"), strict=True
    ):
        Path(f"{name}.py").write_text(code)
        Path(f"{name}.yaml").write_text(text)
    yield
    forget()


def plug_in(kind, body, base=None, **settings):
    """A scenario with one attack, whose class starts in line 2 of mine.py."""
    base = base or ("CanAttack" if kind.startswith("can.") else "BeaconAttack")
    body = textwrap.indent(body, "    ")
    Path("mine.py").write_text(f"{IMPORTS}\nclass A({base}):\n{body}\nATTACKS = {{{kind!r}: A}}\n")
    attack = {"kind": kind, "target": "car/0", "start": "1 s", "duration": "1 s", **settings}
    scenario = {"duration": "3 s", "vehicles": [{"can": {"keep_frames": "all"}}]}
    Path("mine.yaml").write_text(json.dumps(scenario | {"attacks": [attack]}))
    return load("mine.yaml", plugins=["mine.py"])


def can_attack(tactic, base=None, **settings):
    body = f"def plan(self, car):\n    engine = self.find(car, 'Engine')\n    return {tactic}"
    return plug_in("can.mine", body, base, **settings).attacks[0]


def drive(*attacks):
    return record_drive(car_from(), attacks, 3 * SECOND, seed=1).frames


def decoded(frames, can_id, signal):
    return np.array(
        [DATABASE.decode_message(can_id, d)[signal] for d in payloads_of(frames, can_id)]
    )


def shows(shown, printed):
    return " ".join(shown.split()) in " ".join(printed.split())


def test_the_examples_are_short():
    assert max(len(code.splitlines()) for code in (DRIFT, WOBBLE)) <= 30


def test_the_beacon_example_prints_what_the_page_shows(capsys):
    running, sweeping, *_ = commands(PAGE.read_text())
    call(running)
    assert shows(blocks(PAGE, "text")[0], capsys.readouterr().out)
    call([*sweeping, "--executor=inline"])
    slow, fast = pl.read_csv("runs/speeds/table.csv")["v2x.liars_flagged"]
    assert slow < fast
    forget()
    exec(FROM_PYTHON, {})
    assert shows(blocks(PAGE, "text")[2], capsys.readouterr().out)


def test_the_can_example_prints_what_the_page_shows_and_exports_without_its_file(capsys):
    _, _, running, *later = commands(PAGE.read_text())
    call(running)
    assert shows(blocks(PAGE, "text")[1], capsys.readouterr().out)
    run(load("wobble.yaml", ["attacks=[]"]), "clean", replay=False)
    forget()
    Path("wobble.py").unlink()
    call(["replay", "runs/wobble", "--out", "page.html"])
    call(["export", "clean", "--format=candump", "--vehicle=car/0", "--out=clean.log"])
    call(later[0])
    capsys.readouterr()
    call([*later[1], "--json"])
    assert json.loads(capsys.readouterr().out)["metrics"]["attacks"] == 1

    attacked, clean = read_log(Path("wobble.log")), read_log(Path("clean.log"))
    forged = attacked.label[attacked.can_id == ENGINE] == Label.INJECTED
    error = decoded(attacked, ENGINE, "RPM") - decoded(clean, ENGINE, "RPM")
    assert forged.sum() == 400
    assert not error[~forged].any()
    assert error[forged] == pytest.approx(500 * np.sin(np.arange(400) * np.pi / 100), abs=0.13)


def test_a_beacon_attack_is_exported_and_learnt_without_its_file(capsys):
    heard = load("drift.yaml", ["beacons.record_receptions=true"], ["drift.py"])
    sent = run(heard, "run", replay=False).table("beacons")
    training = ["--set=clients=2", "--set=rounds=1", "--executor=inline", "--json", "--force"]
    for source in (["drift.yaml", "--plugin=drift.py"], ["run", "--set=features=kinematic"]):
        forget()
        call(["train", "beacons", *source, *training])
        assert json.loads(capsys.readouterr().out)["classes"] == ["normal", "other"]
    for layout, out in (("veremi-csv", "out.csv"), ("veremi-json", "logs")):
        call(["export", "run", "--format", layout, "--out", out])
        read = read_veremi(Path(out)).join(sent, on="message_id")
        assert set(read["label"]) == {0, 21}
        assert read["label"].equals(read["label_right"])
    capsys.readouterr()
    call(["detect", "out.csv", "--model=kinematic", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["recall"]["other"] == scores["called_abnormal"]["other"] > 0


def test_a_fleet_learns_the_class():
    changes = ["learning={rounds: 1, round_every: 30 s}", "beacons.detector=null"]
    result = run(load("drift.yaml", changes, ["drift.py"]), "run", executor="inline")
    assert result.summary["learning"]["rounds_completed"] == 1
    [model] = result.folder.glob("*.safetensors")
    assert BeaconModel.load(model).classes[-1] == "other"


def test_a_can_attack_is_trained_on_and_pruned_for(capsys):
    tiny = [f"--set=can_training.{change}" for change in TINY_TRAINING]
    call(["train", "can", "wobble.yaml", "--plugin=wobble.py", "--plus", *tiny])
    assert "injected" in capsys.readouterr().out
    forget()
    call(["prune", "can-detector.safetensors", "wobble.yaml", "--plugin=wobble.py", *tiny])
    assert Path("pruned.safetensors").exists()


@pytest.mark.parametrize("executor", ["inline", "ray"])
def test_a_sweep_varies_the_settings_of_an_attack_that_was_loaded_earlier(executor):
    scenario = load("wobble.yaml", ["duration=5 s"], ["wobble.py"])
    done = sweep(scenario, {"attacks.0.amplitude": [1, 500]}, "out", executor=executor, workers=1)
    assert done.table["error"].to_list() == [None, None]
    small, large = (open_run(name) for name in sorted(Path("out/cells").iterdir()))
    assert not small.table("can_frames").equals(large.table("can_frames"))


def test_a_changed_file_makes_a_sweep_run_again():
    for _ in range(2):
        Path("wobble.py").write_text(Path("wobble.py").read_text() + "\n")
        sweep(load("wobble.yaml", ["duration=5 s"], ["wobble.py"]), {}, "out", executor="inline")
    assert len(list(Path("out/cells").iterdir())) == 2


def test_list_and_schema_take_plug_ins(capsys):
    both = ["--plugin=drift.py", "--plugin=wobble.py"]
    call(["list", "--json", *both])
    listed = json.loads(capsys.readouterr().out)["attacks"]
    assert {"can.dos", "can.wobble", "v2x.slow_drift"} <= set(listed)
    call(["schema", *both])
    schema = json.loads(capsys.readouterr().out)
    assert {"$ref": "#/$defs/Wobble"} in schema["properties"]["attacks"]["items"]["anyOf"]
    settings = schema["$defs"]["SlowDrift"]["properties"]
    assert settings["kind"] == {"const": "v2x.slow_drift"}
    assert settings["speed"]["default"] == "1 m/s"
    assert settings["speed"]["description"].startswith("How fast the error grows. Greater than 0")


def test_an_installed_package_needs_no_flag():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[fleet_twin.attacks]\ncan.wobble = wobble:Wobble\nv2x.slow_drift = drift:SlowDrift\n"
    Path("mine-1.dist-info/entry_points.txt").write_text(points)
    program = (
        "from scenarios.loading import load_plan; from scenarios.reference import json_schema\n"
        "assert not load_plan('wobble.yaml').inputs.plugins and load_plan('drift.yaml')\n"
        "assert 'one wave' in str(json_schema()['$defs']['Wobble'])"
    )
    paths = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", program], check=True, env=paths)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("sped: 2 m/s", "unknown key 'sped'; did you mean 'speed'"),
        ("speed: 2", "needs a unit of speed"),
        ("speed: 200 km/h", "at most 50 m/s"),
    ],
)
def test_its_settings_are_checked_like_ours(written, cause):
    Path("bad.yaml").write_text(Path("drift.yaml").read_text().replace("speed: 2 m/s", written))
    with pytest.raises(InputError, match=rf"bad.yaml:6: attacks.0.*{cause}"):
        load("bad.yaml", plugins=["drift.py"])


def test_a_scenario_without_its_plug_in_says_so():
    with pytest.raises(InputError, match=r"drift.yaml:6: .*unknown attack.*--plugin"):
        load("drift.yaml")


def test_own_frames_keep_their_order_and_gaps_beside_a_recorded_tape():
    tape = "[Frame(1, b'a', 2e6), Frame(0x12345, b'', 5e6), Frame(2, bytes(range(12)), 3e6)]"
    replay = CAN_ATTACKS["can.replay"](target="car", start=SECOND, ids=["Engine"])
    frames = drive(
        replay, can_attack(f"self.inject({tape})"), can_attack("self.inject([Frame(3, b'z', 1e8)])")
    )
    assert payloads_of(frames, 3) == [b"z"] * 10
    own = frames[(frames.label == Label.INJECTED) & (frames.can_id != 3)]
    assert own.can_id.tolist() == [1, 0x12345, 2] * 100
    assert (own.flags & (EXTENDED | FD)).tolist() == [0, EXTENDED, FD] * 100
    assert payloads_of(own, 2) == [bytes(range(12))] * 100
    queued = SECOND + (np.arange(100)[:, None] * 10 + [0, 2, 7]).ravel() * MS
    assert np.ptp(own.time_ns - queued) < MS
    assert set(frames.can_id[frames.label == Label.REPLAY]) == {ENGINE}


def test_own_frames_take_the_pace_of_the_settings_or_of_a_real_message():
    tape = "[Frame(1, b'a'), Frame(1, b'b')]"
    paced = can_attack(f"self.paced(self.inject({tape}))", "Injection", every="50 ms", jitter=0)
    assert payloads_of(drive(paced), 1) == [b"a", b"b"] * 10
    frames = drive(can_attack(f"self.inject({tape}, behind=engine)"))
    assert payloads_of(frames, 1) == [b"a", b"b"] * 50
    assert set(frames.can_id[np.flatnonzero(frames.can_id == 1) - 1]) == {ENGINE}


def test_payloads_and_values_replace_the_real_ones_in_turn():
    frames = drive(can_attack("self.replace_payloads(engine, [b'12345678', b'abcdefgh'])"))
    assert payloads_of(frames[frames.label != 0], ENGINE) == [b"12345678", b"abcdefgh"] * 50
    rpm = can_attack("self.replace_signal(car, 'Engine.RPM', np.array([1000, 2000.25]))")
    speed = can_attack("self.replace_signal(car, 'Engine.VehicleSpeed', range(4))")
    frames = drive(rpm, speed)
    forged = frames[frames.label != 0]
    assert decoded(forged, ENGINE, "RPM").tolist() == [1000, 2000.25] * 50
    assert decoded(forged, ENGINE, "VehicleSpeed").tolist() == [0, 1, 2, 3] * 25


@pytest.mark.parametrize(
    ("tactic", "label"),
    [
        ("Tactic(Action.INJECT, gap_ns=3e5)", "injected"),
        ("Tactic(Action.INJECT, gap_ns=3e5)\nlabel = Label.DOS", "dos"),
        ("Tactic(Action.SILENCE, targets=tuple(car.on(0)[:9]))", "injected"),
        ("Tactic(Action.JAM, targets=(engine,))", "injected"),
    ],
)
def test_an_alarm_counts_for_it_in_the_run_and_in_the_exported_log(tactic, label, capsys):
    can_attack(tactic)
    result = run(load("mine.yaml", ["vehicles.0.can.detector=rules"]), "run", replay=False)
    forget()
    call(["export", "run", "--format=candump", "--out=out.log"])
    assert set(pl.read_csv("out.log.attacks.csv")["label"]) == {label}
    capsys.readouterr()
    call(["detect", "out.log", "--model=rules", "--json"])
    for scores in (result.summary["can"], json.loads(capsys.readouterr().out)["metrics"]):
        assert (scores["attacks"], scores["attacks_detected"]) == (1, 1)


def test_a_built_in_attack_can_be_subclassed():
    base = "__import__('sim.can.attacks.dos', fromlist=['']).Dos"
    [attack] = plug_in("can.mine", "id: int = 7", base).attacks
    frames = drive(attack)
    assert set(frames.can_id[frames.label == Label.DOS]) == {7}


@pytest.mark.parametrize(
    ("tactic", "line", "cause"),
    [
        ("1 / 0", 5, "ZeroDivisionError"),
        ("self.replace_signal(car, 'Engine.RPM', [])", 5, "at least one value"),
        ("None", 3, "must return a Tactic"),
        ("Tactic(9)", 3, "Tactic.action"),
        ("Tactic(Action.INJECT)", 3, "needs gaps"),
        ("Tactic(Action.INJECT, gap_ns=np.nan)", 3, "Tactic.gap_ns"),
        ("Tactic(Action.INJECT, gap_ns=1e6, length=99)", 3, "Tactic.length"),
        ("Tactic(Action.INJECT, gap_ns=1e6, length=-1)", 3, "no frame has -1 bytes"),
        ("Tactic(Action.INJECT, gap_ns=1e6, length=12)", 3, "flag FD"),
        ("Tactic(Action.INJECT, gap_ns=1e6, can_id=0x800)", 3, "flag EXTENDED"),
        ("Tactic(Action.INJECT, gap_ns=1e6, signal=Signal('s', 200, 8))", 3, "past the frame"),
        ("Tactic(Action.INJECT, gap_ns=1e6, pattern=Pattern(-1, 0))", 3, "Pattern.mask"),
        ("Tactic(Action.INJECT, gap_ns=1e6, base=engine, length=2)", 3, "shorter than Engine"),
        ("Tactic(Action.INJECT, Content.RANDOM, gap_ns=1e6, can_id=5)", 3, "highest_id"),
        ("Tactic(Action.JAM)", 3, "needs targets"),
        ("Tactic(Action.JAM, targets=('Engine',))", 3, "must be messages"),
        ("Tactic(Action.REWRITE, Content.TAPED, (engine,), tape_ns=10**9)", 3, "no frames"),
        ("self.inject([])", 3, "no frames"),
        ("self.inject([(1, b'')])", 3, "frame 0: it must be a Frame"),
        ("self.inject([Frame(1, b''), Frame(1, bytes(9))])", 3, "frame 1: no frame has 9"),
        ("self.inject([Frame(-1, b'')])", 3, "Frame.can_id"),
        ("self.inject([Frame(1, 'ff')])", 3, "Frame.data"),
        ("self.inject([Frame(1, b'', 0.01)])", 3, "Frame.gap"),
        ("self.replace_payloads(engine, [bytes(64)])", 3, "has 8 bytes, not 64"),
        ("self.offset_signal(car, 'Engine.RPM', [np.nan])", 3, "finite"),
        ("self.offset_signal(car, 'Engine.RPM', np.ones((2, 2)))", 3, "finite"),
    ],
)
def test_a_bad_tactic_names_its_file_and_line(tactic, line, cause):
    with pytest.raises(InputError, match=rf"^\S*mine.py:{line}: the attack 'can.mine'.*{cause}.*$"):
        can_attack(tactic)


def test_a_setting_that_does_not_fit_the_car_is_the_scenarios_fault():
    with pytest.raises(InputError, match=r"wobble.yaml:7: attacks.0: unknown signal 'Engine.RPN'"):
        load("wobble.yaml", ["attacks.0.signal=Engine.RPN"], ["wobble.py"])


@pytest.mark.parametrize(
    ("kind", "base", "body", "cause"),
    [
        ("mine", "CanAttack", "pass", "starts with 'can.'"),
        ("can.mine", "BeaconAttack", "pass", "starts with 'v2x.'"),
        ("can.dos", "CanAttack", "pass", "built in"),
        ("can.mine", "object", "pass", "subclasses of"),
        ("can.mine", None, "pass", "must define plan"),
        ("can.mine", None, "label = 'dos'", "needs a `label`"),
        ("can.mine", None, "label = Label.NORMAL", "needs a `label`"),
        ("v2x.mine", None, "pass", "must define rewrite"),
        ("v2x.mine", None, "veremi_class = 'delay'", "did you mean 'delayed'"),
        (
            "v2x.mine",
            None,
            "x: np.ndarray\nrewrite = lambda *_: None",
            "pydantic-core schema",
        ),
        (
            "v2x.mine",
            None,
            "rewrite = lambda *_: None\n@model_validator(mode='after')\ndef v(self): 1 / 0",
            "5: .*ZeroDivisionError",
        ),
    ],
)
def test_a_bad_class_names_its_file(kind, base, body, cause):
    with pytest.raises(InputError, match=rf"^\S*mine.py:.*{cause}.*$"):
        plug_in(kind, body, base)


def sent_under(body, seconds=6, **options):
    plug_in("v2x.mine", body)
    return messages(beaconing_of(3, [campaign("mine", [0, 1], 1, 5)]), seconds, **options)


def test_only_changed_messages_are_lies_whatever_the_tick():
    body = (
        "def rewrite(self, claim, stage):\n"
        "    if claim.elapsed >= 2e9: claim.velocity = stage.random.uniform(100, 200, 2)"
    )
    sent = sent_under(body)
    lies = sent.filter(pl.col("vx") >= 100)
    assert lies.equals(sent.filter(pl.col("label") != 0))
    assert set(lies["label"]) == {21}
    assert sorted(lies["time_ns"] // SECOND) == [3, 3, 4, 4]
    assert lies["vx"].n_unique() == 4
    assert sent_under(body, tick_ns=100 * MS)["vx"].filter(sent["label"] != 0).equals(lies["vx"])


def test_a_record_an_alias_and_a_class_of_veremis_go_together():
    sent = sent_under(
        "veremi_class = 'dos'\n"
        "def plan(self, plan, stage): plan['multiple'] = 3\n"
        "def rewrite(self, claim, stage): claim.alias = 1 + claim.elapsed // (2 * 10**9)"
    ).filter(vehicle=0)
    assert sent["label"].to_list().count(13) == 12
    assert sent["pseudonym"].n_unique() == 3


@pytest.mark.parametrize(
    ("method", "statement", "line", "cause"),
    [
        ("rewrite", "it.speed = 3", 4, "AttributeError"),
        ("rewrite", "it.position[0] = np.nan", 3, "position must be two numbers"),
        ("rewrite", "it.velocity = 1e300, 0", 3, "velocity must be two numbers"),
        ("rewrite", "it.heading = np.ones((3, 3))", 3, "heading must be two numbers"),
        ("rewrite", "it.position = None", 3, "position must be two numbers"),
        ("rewrite", "it.alias = 'x'", 3, "alias"),
        ("rewrite", "return it.position + 1", 3, "in place"),
        ("plan", "it['nothing'] = 1", 4, "ValueError"),
        ("plan", "it['multiple'] = 0", 3, "'multiple' must be from 1 to 100"),
        ("plan", "it['source'] = PAST", 3, "'count' must be from 1"),
        ("plan", "it['source'] = 9", 3, "'source'"),
        ("plan", "it['shift'] = np.inf", 3, "'shift'"),
    ],
)
def test_a_bad_claim_or_record_names_its_file_and_line(method, statement, line, cause):
    with pytest.raises(InputError, match=rf"^\S*mine.py:{line}: the attack 'v2x.mine'.*{cause}.*$"):
        sent_under(f"def {method}(self, it, stage):\n    {statement}")
