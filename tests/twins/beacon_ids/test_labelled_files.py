"""Labels under the names and spellings that tables derived from VeReMi use."""

import pytest

from foundation.errors import InputError
from scenarios.training.beacons import read_labelled
from twins.scoring.veremi import detect_veremi


@pytest.fixture
def saved(tmp_path):
    """An honest sender and a liar, who stands still or else jumps about, for 12 messages each."""

    def save(column, honest, liar, jump=0, separator=","):
        rows = [f"sendTime,sender,posx,posy,spdx,spdy,{column}"]
        for second in range(12):
            rows.append(f"{second},9,{10 * second},50,10,0,{honest}")
            rows.append(f"{second},15,{300 + jump * (second % 2)},50,10,0,{liar}")
        (tmp_path / "data.csv").write_text("\n".join(rows).replace(",", separator))
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize("separator", [",", " ; "])
@pytest.mark.parametrize(
    "labels",
    [
        ("label", 0, 1),
        ("LABEL", "0.0", "1.0"),
        ("Attack Type", "Genuine", "ConstPos"),
        ("attackerType", 0, 1),
        ("misbehavior", "normal", "constant_position"),
        ("class", "A0", "A1"),
        ("is_attack,attack_type", "False,benign", "True,Constant position"),
    ],
    ids=str,
)
def test_usual_labels_score_as_veremis_own(saved, labels, separator):
    expected = detect_veremi(saved("class", 0, 1), "kinematic").metrics
    assert expected["labelled_by_class"] == {"normal": 11, "constant_position": 11}
    assert (expected["baseline"]["labelled"], expected["baseline"]["accuracy"]) == (22, 1)
    assert detect_veremi(saved(*labels, separator=separator), "kinematic").metrics == expected


@pytest.mark.parametrize(
    "labels", [("label", 0, 1), ("is_attacker", "False", "True"), ("class", "Normal", "Attack")]
)
def test_yes_or_no_is_not_taken_for_class_one(saved, labels):
    path = saved(*labels, jump=900)
    metrics = detect_veremi(path, "rules").metrics
    assert metrics["recall"] == {"normal": 1, "attack": 1}
    assert "name no class" in metrics["notes"][0]
    with pytest.raises(InputError, match="training needs the class"):
        read_labelled(path)


def test_attacker_type_has_the_numbers_of_2018(saved):
    metrics = detect_veremi(saved("attackerType", 0, 4, jump=900), "rules").metrics
    assert metrics["recall"] == {"normal": 1, "random_position": 1}


@pytest.mark.parametrize(("column", "liar"), [("label", "evil"), ("label", 77), ("target", 0.5)])
def test_a_label_that_is_not_understood_is_an_error(saved, column, liar):
    with pytest.raises(InputError, match=f"data.csv:3: {column} is '{liar}', not a class"):
        detect_veremi(saved(column, 0, liar), "rules")


@pytest.mark.parametrize("labels", [("colour", 0, 1), ("label", "", "")])
def test_a_file_without_labels_says_why_it_has_no_score(saved, labels):
    metrics = detect_veremi(saved(*labels), "rules").metrics
    assert "accuracy" not in metrics and "no message has a label" in metrics["notes"][0]


def test_the_awkward_file_is_scored(shared):
    metrics = detect_veremi(shared / "data/awkward/veremi_label_column.csv", "kinematic").metrics
    assert metrics["recall"] == {"normal": 1, "constant_position": 1}
