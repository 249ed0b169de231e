"""Files and numbers beyond the limits are refused quickly, in little memory."""

import json
import subprocess
import sys

import pytest

from osimrl import InputError
from osimrl.tasks.cable import CableTask
from osimrl.tasks.config import load_environment

MB = 2**20
DEEP = "<a>" * 100_000 + "</a>" * 100_000
MODEL = '<OpenSimDocument Version="40600"><Model>{}</Model></OpenSimDocument>'.format
LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
SECTIONS = "[terrain]\nkind = 'course'\ntracks = 256\nsections = [{}]".format
GAIT = "model = '../models/gait1415+2.osim'\nmotions = ['../motions/level_free.mot']\n"

# By file name: what makes its content, and the message. A number is a size in bytes.
CASES = {
    "large.mot": (lambda: 257 * MB, "limit of 256 MB"),
    "lines.mot": (lambda: "time,x\n" + "\n" * 6_000_000, "limit of 5,000,000 lines"),
    "line.mot": (lambda: "time,x\n" + "," * MB, "line 2: longer than the limit"),
    "columns.mot": (lambda: "time" + ",x" * 30_000 + "\n0\n1", "limit of 20,000 columns"),
    "cells.trc": (
        lambda: "\nmm\nFrame#,Time" + ",m" * 5000 + "\n1" * 100_000,
        "or 40,000,000 cells",
    ),
    "title.mot": (lambda: ("a," * 5000 + "\n") * 1000, "no header row"),
    "large.osim": (lambda: 65 * MB, "limit of 64 MB"),
    "tags.osim": (lambda: MODEL("<a/>" * 2_000_000), "limit of 2,000,000 tags"),
    "unknown.osim": (lambda: MODEL(f"<components>{'<abc/>' * 500_000}</components>"), "and more"),
    "digits.osim": (lambda: MODEL(f"<gravity>{'1' * MB}x</gravity>"), "not a number"),
    "deep.osim": (lambda: MODEL(DEEP), "deeper than the limit of 256"),
    "cdata.osim": (lambda: MODEL(f"<![CDATA[<!--]]>{DEEP}<![CDATA[-->]]>"), "deeper than"),
    "declaration.osim": (lambda: MODEL(f"<?xml >{DEEP}?>"), "deeper than"),
    "attribute.osim": (lambda: MODEL(f'<a b="<!--"/>{DEEP}<a b="-->"/>'), "not well-formed"),
    "laughs.osim": (
        lambda: f"<!DOCTYPE a [{LAUGHS}]>" + MODEL("<credits>&e12;</credits>"),
        "DOCTYPE",
    ),
    "faces.obj": (lambda: "f 1 2 3\n" * 3_000_000, "limit of 200,000 triangles"),
    "polygon.obj": (lambda: "f" + " 1" * 3_000_000, "limit of 200,000 triangles"),
    "deep.vtp": (lambda: DEEP, "not a mesh"),
    "large.toml": (lambda: MB, "limit of 256 kB"),
    "arrays.toml": (lambda: "a = " + "[" * 100_000, "deeper than the limit of 20"),
    "tables.toml": (lambda: "a" + ".a" * 30 + " = 1", "deeper than the limit of 20"),
    "key.toml": (lambda: "a" + ".a" * 100_000 + " = 1", "Over 500 dots"),
    "long.toml": (
        lambda: GAIT + SECTIONS("{kind = 'uneven', height = 0.1, length = 900}," * 50),
        "limit of 1000 m",
    ),
    "wide.toml": (
        lambda: GAIT + SECTIONS("{kind = 'stairs', rise = 0.1, count = 1000}"),
        "limit of 200,000 triangles",
    ),
}

READ_UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from osimrl import InputError, read_motion
from osimrl.model.contact_files import read_mesh
from osimrl.model.loader import LoadedModel
from osimrl.tasks.config import load_environment

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
readers = {".osim": LoadedModel, ".obj": read_mesh, ".vtp": read_mesh}
readers[".toml"] = lambda path: load_environment(path).mesh
messages = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers.get(path.suffix, read_motion)(path)
    except InputError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("excessive")
    for name, (make, _) in CASES.items():
        with (folder / name).open("w") as file:
            (file.truncate if isinstance(content := make(), int) else file.write)(content)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, folder]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    for file in folder.iterdir():
        file.unlink()
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", CASES)
def test_a_file_beyond_a_limit_is_refused_under_a_cap_on_memory_and_time(messages, name):
    assert name in messages[name] and CASES[name][1] in messages[name]


@pytest.mark.parametrize(
    ("env", "key", "value"),
    [
        ("amputee-level", "episode.duration", 1e9),
        ("amputee-level", "episode.duration", 30_000),
        ("amputee-level", "episode.control_period", 1e-9),
        ("amputee-level", "episode.max_step", 1e-12),
        ("amputee-level", "reward.angle_width", 1e-300),
        ("amputee-level", "reward.effort", 1e300),
        ("amputee-level", "ippo.environments", 10**9),
        ("amputee-level", "ippo.horizon", 60_000),
        ("amputee-level", "ippo.evaluation_episodes", 10**9),
        ("amputee-level", "agents.human.layers", [10**6]),
        ("amputee-level", "agents.human.layers", [4096] * 16),
        ("amputee-level", "terrain.length", 1e9),
        ("amputee-stairs", "terrain.count", 10**9),
        ("amputee-stairs", "terrain.rise", 170),
        ("fes-reach", "off_policy.batch_size", 10**9),
        ("fes-reach", "off_policy.updates_per_step", 1e9),
        ("fes-reach", "model_based.imagined_steps", 10**6),
        ("fes-reach", "fatigue.fatigue_rate", 1e9),
    ],
)
def test_an_absurd_number_is_refused_by_its_key(env, key, value):
    with pytest.raises(InputError, match=rf"\.toml: .*{key.rpartition('.')[2].split('_')[-1]}"):
        _ = load_environment(env, changes={key: value}).mesh


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path.kind": "random", "episode.duration": 5000}, "points, and the limit is"),
        ({"noise.sample_time": 0.001, "episode.duration": 5000}, "noise.sample_time"),
        ({"episode.duration": 0.001}, "less than a control period"),
    ],
)
def test_a_robots_path_is_neither_endless_nor_empty(changes, message):
    with pytest.raises(InputError, match=rf"cable-robot\.toml: .*{message}"):
        CableTask(load_environment("cable-robot", changes=changes), 1, "opensim")
