"""What a database says, or leaves at a default, of ranges, rates, send types and J1939."""

import cantools
import pytest

from foundation.errors import SettingError
from sim.can.attacks import Drift, Masquerade, Spoof
from sim.can.build import check_attack
from sim.can.frames import BIT_RATE_SWITCH, EXTENDED, FD
from tests.sim.can.helpers import MS, SECOND, car_from, network_of, payloads_of, run, write_dbc

J1939 = 'BA_DEF_ "ProtocolType" STRING;\nBA_ "ProtocolType" "J1939";'
J1939_FORMAT = (
    'BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";\n'
    'BA_DEF_DEF_ "VFrameFormat" "J1939PG";'
)
WHEN = {"target": "car", "start": 0, "duration": SECOND}


@pytest.fixture
def car(tmp_path):
    return lambda body, **more: car_from(database=str(write_dbc(tmp_path, body)), **more)


@pytest.fixture
def values(car, tmp_path):
    """A signal's values over a second at 72 km/h and -2 m/s², as cantools decodes them."""

    def decoded(layout, follows, attacks=()):
        built = car(f"BO_ 5 M: 8 ECU\n SG_ S : 0|{layout} ECU", signals={"M.S": follows})
        frames = run(network_of(built, attacks), SECOND, acceleration=-2)
        database = cantools.database.load_file(tmp_path / "car.dbc")
        return [database.decode_message(5, data)["S"] for data in payloads_of(frames, 5)]

    return decoded


def default(kind, name, definition, value):
    return f'\nBA_DEF_ {kind} "{name}" {definition};\nBA_DEF_DEF_ "{name}" {value};'


@pytest.mark.parametrize(
    "limits", ["0|1", "0.0|1.0", "1|0", "-1|1", "0|0", "0|7", "0|63", "0|32", "0|2.55", "-8|7"]
)
def test_a_placeholder_range_caps_nothing(values, limits):
    assert set(values(f'16@1+ (0.01,0) [{limits}] "km/h"', "speed")) == {72}
    assert set(values(f'16@1- (0.01,0) [{limits}] "m/s2"', "acceleration")) == {-2}


def test_a_real_range_still_holds_and_counters_keep_theirs(values):
    assert set(values('16@1+ (0.01,0) [0|50] "km/h"', "speed")) == {50}
    for most, highest in ((1, 9), (7, 7), (5, 5)):
        assert max(values(f'4@1+ (1,0) [0|{most}] ""', "counter")) == highest


def test_attacks_start_from_the_true_value_under_a_placeholder_range(values):
    layout = '16@1+ (0.01,0) [0|1] "km/h"'
    assert set(values(layout, "speed", [Masquerade(**WHEN, signal="M.S", value=140)])) == {140}
    drifted = values(layout, "speed", [Drift(**WHEN, signal="M.S", by=50)])
    assert 72 <= drifted[0] < 78 and 116 < drifted[-1] <= 122


@pytest.mark.parametrize(
    ("definition", "off", "own_on"),
    [
        ('ENUM "0","1"', '"0"', 1),
        ('ENUM "1","0"', '"0"', 0),
        ('ENUM "No","Yes"', '"No"', 1),
        ('ENUM "Off","On"', "0", 1),
        ("INT 0 1", "0", 1),
    ],
)
def test_the_bit_rate_switch_follows_its_default(car, definition, off, own_on):
    body = "BO_ 5 A: 16 ECU\nBO_ 6 B: 16 ECU" + default("BO_", "CANFD_BRS", definition, off)
    built = car(f'{body}\nBA_ "CANFD_BRS" BO_ 6 {own_on};')
    assert [message.flags for message in built.messages] == [FD, FD | BIT_RATE_SWITCH]


def test_every_attribute_that_is_read_has_its_default(car):
    body = 'BO_ 5 A: 16 ECU\n SG_ S : 0|8@1+ (1,0) [0|0] "" ECU\n'
    body += ' SG_ Own : 8|8@1+ (1,0) [0|0] "" ECU\nBO_ 6 Nobodys: 1 Vector__XXX'
    for each in (
        ("", "Baudrate", "INT 0 1000000", 125_000),
        ("", "BaudrateCANFD", "STRING", '"4000000"'),
        ("BU_", "TransmitQueue", 'ENUM "priority","fifo"', '"fifo"'),
        ("BU_", "TaskJitter", "INT 0 999", 7),
        ("BU_", "ClockError", "INT 0 999", 30),
        ("BU_", "ClockOf", "STRING", '""'),
        ("BO_", "GenMsgCycleTime", "INT 0 999", 20),
        ("BO_", "GenMsgStartDelayTime", "INT 0 999", 3),
        ("BO_", "SendDelays", "STRING", '"5 0"'),
        ("SG_", "GenSigStartValue", "INT 0 255", 255),
        ("SG_", "SignalSource", "STRING", '""'),
    ):
        body += default(*each)
    built = car(f'{body}\nBA_ "GenSigStartValue" SG_ 5 Own 0;')
    assert (built.buses[0].bitrate, built.buses[0].data_bitrate) == (125_000, 4_000_000)
    assert built.messages[0].payloads.data[0, :2].tolist() == [255, 0]
    for message in built.messages:
        ecu = message.ecu
        assert (ecu.fifo, ecu.jitter_ns, ecu.clock_error, ecu.clock_of) == (True, 7000, 30, None)
        timing = message.period_ns, message.offset_ns, message.delays_ns.tolist()
        assert timing == (20 * MS, 3 * MS, [5000, 0])
    assert car(f'{body}\nBA_ "Baudrate" 250000;').buses[0].bitrate == 250_000


EVENTS = ["Event", "spontaneous", "triggered", "OnChange", "On Request", "IfActive", "NonCyclic"]
EVENTS += ["spontanWithDelay", "acyclic", "Aperiodic", "OnWriteWithRepetition", "BAF"]
CYCLES = ["Cyclic", "FixedPeriodic", "EventPeriodic", "cyclicIfActive", "cyclicAndSpontaneous"]
CYCLES += ["NoMsgSendType", "not_used", "CE"]


@pytest.mark.parametrize("send_type", EVENTS + CYCLES)
def test_only_a_periodic_send_type_keeps_its_cycle_time(car, send_type):
    body = "BO_ 5 Clock: 1 ECU\nBO_ 6 Own: 1 ECU\nBO_ 7 Inherits: 1 ECU"
    body += default("BO_", "GenMsgCycleTime", "INT 0 999", 20)
    body += default("BO_", "GenMsgSendType", f'ENUM "cyclic","{send_type}"', f'"{send_type}"')
    body += '\nBA_ "GenMsgSendType" BO_ 5 0;\nBA_ "GenMsgSendType" BO_ 6 1;'
    assert car(body, default_period=SECOND).ids == ([5] if send_type in EVENTS else [5, 6, 7])
    assert car(body, periods={"Own": SECOND}, events=[{"message": "Inherits"}]).ids == [5, 6, 7]


def test_a_bus_with_only_events_says_how_to_send_them(car):
    with pytest.raises(SettingError, match="`periods` or `events`"):
        car("BO_ 5 A: 1 ECU" + default("BO_", "GenMsgSendType", "STRING", '"Event"'))


def test_kcd_and_sym_say_the_same_in_their_own_words(tmp_path):
    (tmp_path / "car.kcd").write_text(
        '<NetworkDefinition xmlns="http://kayak.2codeornot2code.org/1.0"><Document/><Bus name="B">'
        '<Message id="0x5" name="Both" length="1" triggered="true" interval="20"/>'
        '<Message id="0x6" name="Burst" length="1" triggered="true" interval="20" count="3"/>'
        '<Message id="0x7" name="Event" length="1" triggered="true"/></Bus></NetworkDefinition>'
    )
    assert car_from(database=str(tmp_path / "car.kcd")).ids == [5]
    assert car_from(database=str(tmp_path / "car.kcd"), default_period=SECOND).ids == [5, 7]
    (tmp_path / "car.sym").write_text(
        'FormatVersion=6.0 // Do not edit this line!\nTitle="Car"\nBRS=False\n{SEND}\n'
        "[Short]\nID=005h\nType=FDStandard\nLen=8\nCycleTime=20\n"
        '["Paused one"]\nID=006h\nLen=8\nCycleTime=20 -p\n[Plain]\nID=007h\nLen=8\nCycleTime=20\n'
    )
    built = car_from(database=str(tmp_path / "car.sym"))
    assert {message.can_id: message.flags for message in built.messages} == {5: FD, 7: 0}


def group(can_id, name, length=8):
    return f'BO_ {can_id | 1 << 31} {name}: {length} ECU\n SG_ S : 0|8@1+ (1,0) [0|0] "" ECU\n'


def capture(folder, *can_ids):
    rows = (f"({n / 100:.6f}) can0 {can_ids[n % len(can_ids)]:08X}#0000\n" for n in range(120))
    (folder / "truck.log").write_text("".join(rows))
    return folder / "truck.log"


@pytest.mark.parametrize("marked", [J1939, J1939_FORMAT])
def test_a_long_j1939_message_is_never_sent_as_can_fd(car, tmp_path, marked):
    body = group(0x18FEE3FE, "Config", 40) + group(0xCF004FE, "Engine") + marked
    timed = body + default("BO_", "GenMsgCycleTime", "INT 0 999", 500)
    with pytest.raises(SettingError, match=r"J1939 transport.*`periods: {Config: null}`"):
        car(timed)
    with pytest.raises(SettingError, match="J1939 transport"):
        car(body, events=[{"message": "Config"}])
    captured = car(timed, capture=capture(tmp_path, 0xCF004FE))
    for built in (car(timed, periods={"Config": None}), car(body), captured):
        assert built.ids == [0xCF004FE]
        with pytest.raises(SettingError, match="J1939 transport"):
            check_attack(built, Spoof(**WHEN, signal="Config.S", value=1))
        assert Spoof(**WHEN, id=0x18FEE3FE, data="00").plan(built).flags == EXTENDED


@pytest.mark.parametrize(
    ("described", "seen", "named"),
    [
        (0x0CF004FE, 0x0CF00400, True),
        (0x0CF00401, 0x18F00400, True),  # Another priority and source.
        (0x0C00FEFE, 0x0C00000B, True),  # PDU1, with a destination.
        (0x0CF004FE, 0x0CF00300, False),  # In PDU2 that byte is part of the group.
        (0x0CF004FE, 0x0DF00400, False),  # Another data page.
        (0x18FF10FE, 0x18FF1003, True),
        (0x18FF1000, 0x18FF1003, False),  # Another source's proprietary group.
    ],
)
@pytest.mark.parametrize("marked", [J1939, J1939_FORMAT])
def test_a_spoof_goes_out_under_the_captured_id_of_its_group(
    car, tmp_path, marked, described, seen, named
):
    built = car(group(described, "M") + marked, capture=capture(tmp_path, seen))
    frames = run(network_of(built, [Spoof(**WHEN, signal="M.S", value=9)]), SECOND // 10)
    assert set(frames.can_id[frames.label != 0]) == {seen if named else described}


def test_each_source_of_a_group_has_a_name_of_its_own(car, tmp_path):
    body = group(0xCF004FE, "Any") + group(0xCF00403, "Third")
    log = capture(tmp_path, 0xCF00400, 0xCF00401, 0xCF00401, 0x18F00403)
    names = {m.can_id: m.name for m in car(body + J1939, capture=log).known_on(0)}
    assert names == {0xCF00400: "Any_0CF00400", 0xCF00401: "Any", 0x18F00403: "Third"}
    plain = car(group(0xCF00403, "Third"), capture=log)
    assert [message.name for message in plain.silent] == ["Third"]
