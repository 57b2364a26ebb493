import gzip
import json

import polars as pl
import pytest

from foundation.errors import InputError
from sim.beacons.messages import UNLABELLED
from sim.beacons.veremi import csv_tables, json_logs
from sim.beacons.veremi.read import read_veremi, stream_veremi

CSV = """sendTime,sender,senderPseudo,messageID,class,posx,posy,posx_n
25200.5,9,1092,70,0,1.25,2.5,4.0
25201.5,15,10152,71,4,-3.0,1e-05,4.0
25202.5,21,10212,72,,5.0,6.0,4.0
"""
ROWS = [
    (70, 25_200_500_000_000, 9, 1092, 0, 0, 1.25, 2.5),
    (71, 25_201_500_000_000, 15, 10152, 4, 4, -3.0, 1e-5),
    (72, 25_202_500_000_000, 21, 10212, UNLABELLED, UNLABELLED, 5.0, 6.0),
]
SAVED = {
    "as published": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and capitals": lambda text: text.replace(",", "\t").upper(),
    "padded": lambda text: text.replace(",", " , "),
    "title and empty rows": lambda text: "Morning\n\n" + text.replace("\n", "\n,,,\n\n"),
    "quoted": lambda text: "".join(f'"{row}"\n'.replace(",", '","') for row in text.splitlines()),
    "index column": lambda text: "," + text.replace("\n2", "\n0,2"),
    "whole numbers as floats": lambda text: text.replace(",4,", ",4.0,"),
    "every message twice": lambda text: text * 2,
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, request):
    if "shared" not in request.fixturenames:
        monkeypatch.setattr(csv_tables, "_BLOCK_BYTES", 80)
        monkeypatch.setattr(json_logs, "_BLOCK_BYTES", 300)


@pytest.fixture
def table(tmp_path):
    def save(text):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize("saved", SAVED)
def test_csv_as_people_save_it(table, saved):
    assert read_veremi(table(SAVED[saved](CSV))).rows() == ROWS


def test_gzipped_csv_streams(tmp_path):
    (tmp_path / "data.gz").write_bytes(gzip.compress(CSV.encode()))
    parts = list(stream_veremi(tmp_path / "data.gz", extras=True))
    assert len(parts) > 1
    assert pl.concat(parts).rows() == [(*row, 4.0) for row in ROWS]


def test_a_few_columns_are_enough(table):
    path = table("posx,sender,sendTime\n1.5,9,2\n1.5,9,3\n")
    assert read_veremi(path).rows() == [(n, (n + 2) * 10**9, 9, 9, -1, -1, 1.5) for n in (0, 1)]
    with pytest.raises(InputError, match="lacks the columns posy, spdx"):
        read_veremi(path, need=("x", "y", "vx"))


def test_different_messages_with_one_id_are_both_kept(table):
    assert len(read_veremi(table(CSV + "9.0,33,10332,70,0,8.0,8.0,4.0\n"))) == 4


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1.0,9,1092,73,0,1.25,2.5", "7 cells, but the header has 8"),
        ("1.0,9,1092,73,0,1,25,2.5,4.0", "9 cells"),
        ("1.0,9,1092,73,0,,2.5,4.0", "posx is missing"),
        ("1.0,9,1092,73,0,NaN,2.5,4.0", "posx is 'NaN'"),
        ("1.0,9,1.01E+11,73,0,1.0,2.5,4.0", "senderPseudo is '1.01E.11', not a whole number"),
        ("#N/A,9,1092,73,0,1.0,2.5,4.0", "sendTime is '#N/A'"),
        ("1.0,9,1092,73,22,1.0,2.5,4.0", "class is '22', not a class"),
        ("1.0,9,1092,73,Ghost,1.0,2.5,4.0", "class is 'Ghost'"),
    ],
)
def test_a_damaged_row_is_reported_with_its_line(table, row, cause):
    with pytest.raises(InputError, match=f"data.csv:5: .*{cause}"):
        read_veremi(table(f"{CSV}{row}\n"))


def record(kind, sender, x, time=1.0):
    identity = {
        "sendTime": time,
        "sender": sender,
        "senderPseudo": 100 + sender,
        "messageID": sender,
    }
    return json.dumps({"type": kind, **(identity if kind > 2 else {}), "pos": [x, 2, 0.0]}) + "\n"


@pytest.fixture
def logs(tmp_path):
    files = {
        "traceJSON-9-7-A0-25202-7.json": record(2, 9, 0) + record(3, 15, 1.5) + record(3, 21, 2.5),
        "traceJSON-15-13-A4-25207-7.json": record(3, 21, 2.5, 1.000001) + "\n" + record(3, 9, 3.5),
        "traceJSON-27-25-A1-25208-7.json": "",
        "traceGroundTruthJSON-7.json": record(4, 15, 7.5) + record(4, 9, 3.5),
    }
    (tmp_path / "hour").mkdir()
    for name, text in files.items():
        (tmp_path / "hour" / name).write_text(text)
    return tmp_path / "hour"


def test_logs_give_each_message_once_with_its_senders_class_and_the_truth(logs):
    messages = read_veremi(logs.parent, extras=True).select("vehicle", "label", "x", "true_x")
    assert messages.rows() == [(15, 4, 1.5, 7.5), (21, UNLABELLED, 2.5, None), (9, 0, 3.5, 3.5)]


def test_one_log_takes_classes_from_the_names_beside_it(logs):
    assert read_veremi(logs / "traceJSON-9-7-A0-25202-7.json")["label"].to_list() == [4, UNLABELLED]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (record(3, 5, 1.0)[:30], "not one whole JSON object"),
        (record(3, 5, "far"), "pos is"),
        (record(3, 5, 1.0).replace('"sender": 5, ', ""), "sender is missing"),
        (record(3, 5, 1.0).replace('"messageID": 5', '"messageID": 5.5'), "messageID is 5.5"),
        (record(7, 5, 1.0), "type is 7"),
    ],
)
def test_a_damaged_log_is_reported_with_its_line(logs, line, cause):
    (logs / "traceJSON-33-31-A0-25210-7.json").write_text(record(2, 33, 0) + line)
    with pytest.raises(InputError, match=f"A0-25210-7.json:2: .*{cause}"):
        read_veremi(logs)


def test_what_is_not_one_data_set_is_refused(logs):
    with pytest.raises(InputError, match="true values"):
        read_veremi(logs / "traceGroundTruthJSON-7.json")
    (logs.parent / "traceJSON-15-13-A2-25207-7.json").touch()
    with pytest.raises(InputError, match="mixes simulations"):
        read_veremi(logs.parent)


def test_the_public_csv(shared):
    messages = read_veremi(shared / "data/veremi/constant_position.csv")
    counts = messages.group_by("label").agg(pl.len(), pl.col("vehicle").n_unique()).sort("label")
    assert counts.rows() == [(0, 24_174, 258), (1, 9_083, 111)]


def test_the_public_logs_equal_a_plain_reading(shared):
    folder = shared / "data/veremi/random_position_offset"
    classes = {
        int(log.name.split("-")[1]): int(log.name.split("-")[3][1:]) for log in folder.iterdir()
    }
    records = [
        json.loads(line) for log in folder.iterdir() for line in log.read_text().splitlines()
    ]
    expected = {
        (
            each["messageID"],
            classes.get(each["sender"], UNLABELLED),
            *each["pos"][:2],
            each["hed"][1],
        )
        for each in records
        if each["type"] == 3
    }
    messages = read_veremi(folder)
    assert len(messages) == 3_231
    assert set(messages.select("message_id", "label", "x", "y", "hy").rows()) == expected
    assert sum(map(len, json_logs.read_received(folder.iterdir(), False))) == 7_308
