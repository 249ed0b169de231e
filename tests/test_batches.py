"""A user's own set of runs, and the parts of running them on Ray that need no cluster."""

import os
import pickle
import socket
from dataclasses import replace

import pytest
from test_cluster import ARM, WALKER, contents

import osimrl
from osimrl import InputError, Run, train_all
from osimrl.cluster import parcels
from osimrl.cluster.parcels import Courier
from osimrl.cores import usable_cores
from osimrl.files import bundled
from osimrl.learning.claims import ARRIVING


def travelled(courier):
    """The copies of the run folder that a worker would send."""
    messages = []
    pickle.loads(pickle.dumps(courier.pack()))(messages.append)
    return [message for message in messages if isinstance(message, dict)]


def test_a_finished_run_is_kept_unless_it_is_another_run(tmp_path, edited):
    model = edited(bundled("models") / "planar-arm.osim")
    run = Run(tmp_path / "run", "fes-reach", samples=30, model=model, changes=ARM)
    train_all([run])
    written = (run.folder / "settings.json").stat().st_mtime_ns

    train_all([run], ray="never asked")

    for key, value in {"seed": 1, "samples": 60, "init": "fes-reach"}.items():
        with pytest.raises(InputError, match=f"other settings: .*{key}"):
            train_all([replace(run, **{key: value})])
    edited(model, ("<mass>", "<mass>1"))
    with pytest.raises(InputError, match=r"model\.osim would differ"):
        train_all([run])
    assert (run.folder / "settings.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"folder": "first/"}, "2 runs have the folder"),
        ({"env": "fes-raech"}, "Did you mean 'fes-reach'"),
        ({"init": "nowhere"}, "no run folder"),
        ({"data": "."}, "not a data set"),
        ({"samples": 0}, "at least 1"),
    ],
)
def test_a_slip_in_the_last_run_stops_the_first(slip, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last = replace(Run("last", "fes-reach"), **slip)

    with pytest.raises(InputError, match=message):
        train_all([Run("first", "fes-reach", samples=30, changes=ARM), last], cores=1)
    assert not any(tmp_path.iterdir())


def test_a_stop_while_a_run_arrives_leaves_one_that_goes_on_here(tmp_path, monkeypatch):
    whole = osimrl.train("fes-reach", tmp_path / "whole", samples=30, changes=ARM)
    first, last = travelled(Courier(Run(tmp_path / "sent", "fes-reach", 0, 30, changes=ARM)))
    write, changed = parcels.write_atomically, len(last.items() - first.items())

    def arrive(courier, files, writes):
        def stopping(path, content):
            nonlocal writes
            if (writes := writes - 1) < 0:
                raise KeyboardInterrupt
            write(path, content)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(parcels, "write_atomically", stopping)
            courier.receive(files)

    for writes in range(changed):
        run = Run(tmp_path / "runs" / str(writes), "fes-reach", 0, 30, changes=ARM)
        (courier := Courier(run)).pack()
        arrive(courier, first, writes)
        assert not run.begun

        courier.receive(first)
        arrive(courier, last, writes)
        assert not run.finished
        osimrl.train("fes-reach", run.folder, changes=ARM, resume=True)
        assert contents(run.folder) == contents(whole)
    assert changed >= 3


def test_a_run_that_was_killed_as_it_began_is_unfinished(tmp_path):
    osimrl.train("fes-reach", tmp_path, samples=30, changes=ARM)
    (tmp_path / "curve.csv").unlink()
    (tmp_path / "environment").rename(tmp_path / ARRIVING)

    assert not Run(tmp_path, "fes-reach", samples=30, changes=ARM).finished


def test_a_transfer_that_was_killed_before_its_runs_began_resumes(tmp_path):
    (tmp_path / "scratch" / ARRIVING).mkdir(parents=True)

    result = osimrl.transfer(
        "amputee-level", "amputee-level", tmp_path, changes=WALKER, samples=1, resume=True
    )

    assert result["area_ratio"] > 0


def test_a_run_that_another_process_wrote_meanwhile_is_left_alone(tmp_path):
    courier = Courier(Run(tmp_path / "run", "fes-reach", samples=30, changes=ARM))
    *_, last = travelled(courier)
    theirs = contents(osimrl.train("fes-reach", tmp_path / "run", samples=30, seed=1, changes=ARM))

    with pytest.raises(InputError, match="another process"):
        courier.receive(last)
    assert contents(tmp_path / "run") == theirs


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("127.0.0.1:{port}", "No Ray cluster answers at 127.0.0.1"),
        ("ray://127.0.0.1:{port}", "HOST:PORT"),
        ("local", "HOST:PORT"),  # for which Ray would start a cluster
    ],
)
def test_an_address_without_a_cluster_is_an_error(address, message, tmp_path):
    with socket.socket() as deaf, pytest.raises(InputError, match=message):
        deaf.bind(("127.0.0.1", 0))
        train_all([Run(tmp_path, "fes-reach")], ray=address.format(port=deaf.getsockname()[1]))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux confines a process")
def test_only_the_cores_that_this_process_may_use_count():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
