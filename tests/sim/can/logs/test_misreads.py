"""Logs that look like something else: each gives the right frames, or is refused."""

import numpy as np
import pytest

from foundation.errors import InputError
from sim.can.attacks import BusOff
from sim.can.frames import BIT_RATE_SWITCH, ERROR_FRAME, EXTENDED, FD, REMOTE
from sim.can.logs.read import read_log
from sim.can.logs.write import write_log
from tests.sim.can.helpers import SECOND, car_from, network_of, run
from tests.sim.can.logs.oracle import describe, describe_messages, library_read


@pytest.fixture
def read(tmp_path):
    def save_and_read(text):
        (tmp_path / "log").write_text(text, encoding="utf-8")
        return read_log(tmp_path / "log")

    return save_and_read


@pytest.mark.parametrize("base", ["hex", "dec"])
@pytest.mark.parametrize("name", ["Engine", "ACC", "EEC1", "A1", "E100", "DCx", "ErrorFrameCount"])
def test_an_asc_name_is_never_taken_for_the_id(read, base, name):
    frames = read(
        f"base {base}  timestamps absolute\n"
        f"0.1 1 {name} Rx d 1 07  Length = 120000 BitCount = 64 ID = 291\n"
        f"0.2 1 {name} Tx d 0  Length = 160000 BitCount = 84 ID = 217056256x\n"
        f"0.3 1 {name} Rx r  Length = 90000 BitCount = 47 ID = 5 // asked for\n"
        f"0.4 CANFD 1 Rx 8 {name} 1 0 1 1 07 130000 68 3000 0 0 0 0 0\n"
        "0.5 1 9x Rx d 0\n"
    )
    assert describe(frames) == [
        (291, 0, 1, b"\x07"),
        (0xCF00400, EXTENDED, 0, b""),
        (5, REMOTE, 0, b""),
        (8, FD | BIT_RATE_SWITCH, 1, b"\x07"),
        (9, EXTENDED, 0, b""),
    ]


def test_asc_ids_that_are_stated_twice_or_not_at_all(read):
    head = "base hex  timestamps absolute\n"
    rows = "0.1 CANFD 1 Rx ACC 0 0 1 1 07 Length = 120000 BitCount = 64 ID = 291\n"
    rows += (
        "0.2 CANFD 1 Rx 123 100 0 0 0 0 ID = 123\n0.3 1 1A0x Rx d 0 ID = 416\n0.4 1 FFF Rx d 0\n"
    )
    found = [frame[:2] for frame in describe(read(head + rows))]
    assert found == [(291, FD), (0x123, FD), (0x1A0, EXTENDED), (0xFFF, 0)]
    with pytest.raises(InputError, match=r":2: the ID 'EEC1'.*numeric IDs"):
        read(head + "0.1 1 EEC1 Rx d 0\n")


ROWS = "1.5,64,2,11,22\n2.5,1A0,2,11,23\n"


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ("timestamp_us,can_id,dlc,d0,d1", "timestamp_us"),
        ("Time (ms),ID,DLC,Data", "seconds"),
        ("TimeMillis,ID,DLC,Data", "'TimeMillis'"),
        ("delta,id,dlc,d0,d1", "'delta'"),
        ("Zeit,Kennung,Anzahl,Daten", "'Zeit'"),
        ("time,id_dec,dlc,d0,d1", "'id_dec'"),
        ("time,pgn,dlc,d0,d1", "'pgn'"),
        ("time,id,bus,dlc,d0", "'bus'"),
        ("time,id,dlc,d0,d1,direction", "'direction'"),
        ("time,id,dlc,d1,d0", "out of order"),
        ("time,id,dlc,d0,d1\nms,hex,,hex,hex", "'ms'"),
        ("# Timestamps are in microseconds", "seconds"),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_header_that_says_something_else_is_not_ignored(read, above, cause, separator):
    with pytest.raises(InputError, match=cause) as raised:
        read(f"{above}\n{ROWS}".replace(",", separator))
    assert raised.value.line == above.count("\n") + 1


@pytest.mark.parametrize(
    "above",
    [
        "",
        "Timestamp,CAN ID,DLC,DATA[0],DATA[1],Flag\n",
        "Time (s),ID (hex),Len,Payload\n",
        "0,1,2,3,4,5,6,7,8,9,10,11\n",
        "Test drive, 3 May, in the US\n",
    ],
)
def test_a_header_that_agrees_loses_no_frame(read, above):
    frames = read(above + ROWS)
    assert frames.can_id.tolist() == [0x64, 0x1A0]
    assert frames.time_ns.tolist() == [1_500_000_000, 2_500_000_000]


@pytest.mark.parametrize(
    "header", ["", "time,id,dlc,data\n", "timestamp,arbitration_id,dlc,data\n"]
)
def test_ticks_are_not_taken_for_seconds(read, header):
    with pytest.raises(InputError, match="whole numbers"):
        read(f"{header}1000000,1A0,1,11\n1010000,1A0,1,11\n")
    with pytest.raises(InputError, match="whole numbers"):
        read(f"{header}1000000000,1A0,1,11\n1000010000,1A0,1,11\n")
    assert len(read(f"{header}1597759320,1A0,1,11\n1597759321,1A0,1,11\n")) == 2


@pytest.mark.parametrize(
    "row", ["(10.5) can0 123#11", "(10.5) can0 123 [1] 11", "Timestamp: 10.5 ID: 0123 000 DLC: 0"]
)
def test_a_title_that_gives_another_unit_is_not_ignored(read, row):
    with pytest.raises(InputError, match=r":1: says 'time \[ms'"):
        read(f"time [ms]\n{row}\n")


@pytest.mark.parametrize(
    ("name", "usual", "other"),
    [("channel", "can0", "can1"), ("is_extended_id", "False", "True"), ("RTR", "0", "1")],
)
def test_a_further_column_that_changes_the_frames_is_not_ignored(read, name, usual, other):
    text = f"timestamp,arbitration_id,data_field,{name}\n1.5,123,,{usual}\n2.5,123,,{{}}\n"
    assert len(read(text.format(usual))) == 2
    with pytest.raises(InputError, match=r":3: the row .* a column that is not read"):
        read(text.format(other))


@pytest.mark.parametrize("suffix", [".log", ".asc", ".blf"])
def test_python_can_sees_the_error_frames_of_a_simulated_bus(tmp_path, suffix):
    attack = BusOff(target="car", start=0, duration=SECOND, message="Engine")
    frames = run(network_of(car_from(bit_error_rate=1e-4), [attack]), SECOND // 2)
    assert len(np.unique(frames.can_id[frames.flags == ERROR_FRAME])) == 2
    write_log(path := tmp_path / f"bus{suffix}", frames)
    assert describe_messages(library_read(path)) == describe(read_log(path)) == describe(frames)


def test_error_frames_without_the_bus_error_bit_are_read_and_other_classes_kept(read, tmp_path):
    classes = ("208", "248", "004")
    frames = read("".join(f"(1.000000) can0 20000{each}#0000000000000800\n" for each in classes))
    assert describe(frames) == ["error"] * 3
    write_log(tmp_path / "again.log", frames)
    assert read_log(tmp_path / "again.log").can_id.tolist() == [0x288, 0x2C8, 0x004]
