"""Runs on a real Ray cluster on loopback, whose nodes cannot see the folder of these tests."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_more_studies import TINY, study

import osimrl
from osimrl import InputError, Run, SimulationError, train_all
from osimrl.cluster import jobs, parcels
from osimrl.cluster.connection import connected
from osimrl.cluster.parcels import Courier
from osimrl.files import bundled
from osimrl.settings import parse_changes
from osimrl.studies import kink

ARM = parse_changes(TINY)
WALKER = {"episode.duration": 0.3, "ippo.environments": 16, "ippo.evaluation_episodes": 2}
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("unshare") or subprocess.call([*OWN_MOUNTS, "true"]):
        pytest.skip("hiding a folder from the workers needs Linux's mount namespaces")
    home = tmp_path_factory.mktemp("driver")
    hiding = [*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', home]
    command = [*hiding, sys.executable, Path(__file__).with_name("ray_cluster.py")]
    # Ray's sockets need a shorter path than pytest's.
    with tempfile.TemporaryDirectory() as logs, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", logs)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as nodes:

            def kill_worker():
                print(file=nodes.stdin, flush=True)
                assert nodes.stdout.readline() == "killed\n"

            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            with connected(address) as ray:  # once, so that the worker imports torch once
                yield SimpleNamespace(address=address, home=home, ray=ray, kill_worker=kill_worker)


def contents(run):
    """TensorBoard's files hold the time and the host's name."""
    files = [path for path in run.rglob("*") if path.is_file()]
    assert any(path.parent.name == "tensorboard" for path in files)
    return {p.relative_to(run): p.read_bytes() for p in files if p.parent.name != "tensorboard"}


def test_a_study_that_loses_a_node_gives_the_local_table(cluster, tmp_path, monkeypatch):
    options = ["--methods", "td3", "--subjects", "typical", "--no-fatigue-free", "--seeds", "2"]
    options += ["--samples", "720"]
    folder, arm = cluster.home / "study", Path("online", "typical", "td3")
    packed, killed_at = [], []

    class Watched(Courier):
        def pack(self):
            parcel = super().pack()
            packed.append((Path(parcel.names["out"]).name, bool(parcel.folders["out"])))
            return parcel

        def receive(self, files):
            super().receive(files)
            rows = files["curve.csv"].splitlines()[1:]
            if self._run.seed == 1 and len(rows) > 1 and not killed_at:
                cluster.kill_worker()
                killed_at.append(self._run.curve.samples[-1])

    monkeypatch.setattr("osimrl.studies.batches.Courier", Watched)
    monkeypatch.setattr(parcels, "HOMEWARD_INTERVAL", 0.2)

    with pytest.warns(UserWarning, match="seed1 lost its worker, and is tried again"):
        printed, result = study("fes-online", folder, *options, "--ray", cluster.address)

    local_print, local_result = study("fes-online", tmp_path, *options)
    assert 0 < killed_at[0] < 720
    assert packed == [("seed0", False), ("seed1", False), ("seed1", True)]
    assert result == local_result and printed.replace(str(folder), str(tmp_path)) == local_print
    for seed in ("seed0", "seed1"):
        assert contents(folder / arm / seed) == contents(tmp_path / arm / seed)


def test_own_files_go_to_a_worker_and_the_runs_come_back_as_local_ones(cluster, monkeypatch):
    monkeypatch.chdir(cluster.home)
    for name in ("contact", "motions", "marl", "models"):
        shutil.copytree(bundled(name), f"my-{name}")
    model = Path("my-models", "gait1415+2.osim")
    model.write_text(model.read_text("utf-8").replace("../", "../my-"), "utf-8")
    text = (bundled("envs") / "amputee-level.toml").read_text("utf-8")
    Path("my.toml").write_text(text.replace("../", "my-"), "utf-8")
    shutil.copytree(bundled("policies") / "amputee-level", "my-policy")
    online = osimrl.train("fes-reach", "online", changes=ARM | {"learner": "qbr"}, samples=60)
    data = osimrl.dataset_from_runs([online]).save("my-data").resolve()
    runs = {
        "walker": {"env": "my.toml", "model": model, "init": "my-policy", "changes": WALKER},
        "offline": {"env": "fes-reach", "data": data, "init": online, "changes": ARM},
    }

    train_all([Run(name, samples=50, **each) for name, each in runs.items()], ray=cluster.address)

    assert not cluster.ray.get(cluster.ray.remote(lambda path: path.exists()).remote(data))
    for name, each in runs.items():
        assert contents(Path(name)) == contents(osimrl.train(out=f"{name}-2", samples=50, **each))


def test_jobs_without_files_run_there_too(cluster, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr("osimrl.studies.batches.run_jobs")

    result = kink.run_study(tmp_path, seeds=1, samples=3, ray=cluster.address)

    assert result["divergences"]["gated"]["model_first_within"][0] > 1
    assert "100%" in capsys.readouterr().err


def test_a_workers_error_names_the_users_files(cluster):
    run = Run(cluster.home / "misfit", "cable-robot", init="amputee-level")

    with pytest.raises(InputError, match="policy amputee-level does not fit cable-robot with"):
        train_all([run], ray=cluster.address)


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    theirs = osimrl.__version__
    monkeypatch.setattr(osimrl, "__version__", "9.0")

    with pytest.raises(InputError, match=f"has osimrl {theirs} .* machine has osimrl 9.0"):
        train_all([Run(cluster.home / "refused", "fes-reach")], ray=cluster.address)


def test_a_job_that_kills_every_worker_is_given_up(cluster, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_TRIES", 1)

    class Doomed:
        def __reduce__(self):
            return os._exit, (1,)

    with pytest.raises(SimulationError, match="doomed lost its worker"):
        jobs.run_on_ray(cluster.address, ["doomed"], lambda _: Doomed(), None, print)


def test_a_stop_while_files_come_home_leaves_a_run_that_can_go_on(tmp_path, monkeypatch):
    options, sent = {"changes": ARM | {"learner": "qbr"}, "samples": 60}, []
    Courier(Run(tmp_path / "away", "fes-reach", **options)).pack()(sent.append)
    files, write = sent[-1], parcels.write_atomically

    for name in ("settings.json", "policy.safetensors", "checkpoint.safetensors", "curve.csv"):
        folder = tmp_path / name.partition(".")[0]

        def stop_there(path, content, last=folder / name):
            if path == last:
                raise KeyboardInterrupt
            write(path, content)

        monkeypatch.setattr(parcels, "write_atomically", stop_there)
        with pytest.raises(KeyboardInterrupt):
            Courier(Run(folder, "fes-reach", **options)).receive(files)

        osimrl.train("fes-reach", folder, resume=True, **options)

        assert (folder / "policy.safetensors").read_bytes() == files["policy.safetensors"]
