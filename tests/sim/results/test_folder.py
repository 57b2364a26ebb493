import numpy as np
import polars as pl
import pytest

from foundation.errors import InputError
from sim.recorder import Recorder
from sim.results.folder import default_folder, open_run, write_json, writing_run


def write_run(folder, table, force=False, version=1, **summary):
    with writing_run(folder, force) as staging:
        with Recorder(staging.files) as recorder:
            recorder.table(table, value=np.int32).append(value=[1, 2])
        write_json(staging.files / "summary.json", {"format_version": version, **summary})


def test_an_existing_folder_needs_force_but_an_empty_one_does_not(tmp_path):
    write_run(tmp_path, "first")
    with pytest.raises(InputError, match="--force"):
        write_run(tmp_path, "second")
    assert open_run(tmp_path).tables == ["first"]


def test_force_replaces_the_run_and_keeps_other_files(tmp_path):
    write_run(tmp_path, "first")
    (tmp_path / "thesis.txt").write_text("mine")
    write_run(tmp_path, "second", force=True)
    assert open_run(tmp_path).tables == ["second"]
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_an_interrupted_run_leaves_the_earlier_one_whole(tmp_path):
    write_run(tmp_path, "first")
    with pytest.raises(KeyboardInterrupt), writing_run(tmp_path, force=True) as staging:
        write_json(staging.files / "summary.json", {"format_version": 1, "unfinished": True})
        raise KeyboardInterrupt
    assert open_run(tmp_path).summary == {"format_version": 1}
    assert open_run(tmp_path).table("first")["value"].to_list() == [1, 2]


def test_a_failed_first_run_leaves_nothing(tmp_path):
    with pytest.raises(RuntimeError), writing_run(tmp_path / "run", force=False):
        raise RuntimeError
    assert list(tmp_path.iterdir()) == []


def test_two_runs_cannot_share_a_folder(tmp_path):
    with writing_run(tmp_path, force=False) as staging:
        with pytest.raises(InputError, match="another run"):
            write_run(tmp_path, "second", force=True)
        assert staging.files.is_dir()


def test_only_finished_runs_of_a_known_format_open(tmp_path):
    with pytest.raises(InputError, match="not a finished run"):
        open_run(tmp_path)
    write_run(tmp_path, "first", version=99)
    with pytest.raises(InputError, match="not 99"):
        open_run(tmp_path)


def test_default_folders_stay_under_runs_and_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = default_folder("../../my run", reuse=False)
    write_run(first, "table", name="my run")
    assert first.as_posix() == "runs/my-run"
    assert default_folder("my run", reuse=False).as_posix() == "runs/my-run-2"
    assert default_folder("my run", reuse=True) == first


def test_force_never_picks_the_folder_of_another_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("town", "town-2"):
        write_run(default_folder(name, reuse=False), "table", name=name)
    assert default_folder("town", reuse=True).name == "town"


def test_a_table_that_was_cut_short_is_named(tmp_path):
    write_run(tmp_path, "first")
    path = tmp_path / "first.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"first\.parquet: is damaged"):
        open_run(tmp_path).table("first")


def test_tables_copy_their_rows_and_survive_many_groups(tmp_path):
    reused = np.zeros(50_000, np.int64)
    with Recorder(tmp_path) as recorder:
        recorder.table("empty", value=str)
        table = recorder.table("long", value=np.int64, name=str)
        for batch in range(7):
            reused[:] = batch
            table.append(value=reused, name="same")
    long = pl.read_parquet(tmp_path / "long.parquet")
    assert np.array_equal(long["value"], np.repeat(np.arange(7), 50_000))
    assert long["name"].unique().to_list() == ["same"]
    assert pl.read_parquet(tmp_path / "empty.parquet").shape == (0, 1)
