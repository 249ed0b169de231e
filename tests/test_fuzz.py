"""A damaged file is read into finite numbers, or refused by name. Nothing else may happen."""

import io
import json
import math
import re
from contextlib import suppress

import c3d
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_mesh_files import SAMPLES as MESHES

from osimrl import InputError, read_motion
from osimrl.files import bundled
from osimrl.learning.curves import read_curve
from osimrl.model.contact_files import read_mesh
from osimrl.model.formula import FormulaError, formula
from osimrl.model.proofread import proofread
from osimrl.motion.markers import NAMES, read_markers
from osimrl.settings import parse_changes, read_settings
from osimrl.tasks.agents_file import AgentsFile
from osimrl.tasks.config import environment_names, load_environment

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

_WORDS = "nan -inf 1e308 1e-320 0 -1 99999999999999999999 1,5 1.000 true time <!-- --> <? ]]> &e;"
PIECES = [
    *(each.encode() for each in [*_WORDS.split(), *"\n\r\t ,;|\"'#=<>/\\[]{}().-\0\xa0\u2212", ""]),
    *(b"\xff", b"\xff\xff\xff\x7f", b"9" * 5000, b"[" * 2000),
]


@st.composite
def damaged(draw, sound):
    """Some words of a file are replaced, dropped or repeated."""
    words = re.findall(rb"[\w.-]{1,24}|.", sound, re.S)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.randoms(use_true_random=False)).randrange(len(words) + 1)
        end = start + draw(st.sampled_from([0, 1, 1, 1, 2, 9, len(words)]))
        twice = st.just(2 * b"".join(words[start:end]))
        words[start:end] = [draw(st.sampled_from(PIECES) | twice | st.binary(max_size=2))]
    return b"".join(words)


def standing():
    """Labels, and two frames of their places in mm."""
    heights = dict(zip(NAMES, [950, 950, 500, 80, 30, 20, 1400], strict=True))
    labels = [side + names[0] for names in NAMES.values() for side in "RL"]
    return labels, np.array([[[10, heights[name], z] for name in NAMES for z in (90, -90)]] * 2)


def trc():
    labels, frames = standing()
    rows = ["\t".join(map(str, [k, k / 100, *frame.ravel()])) for k, frame in enumerate(frames)]
    header = "PathFileType\t4\nDataRate\tUnits\n100\tmm\nFrame#\tTime\t" + "\t\t\t".join(labels)
    return "\n".join([header, "\t\tX1\tY1\tZ1", *rows]).encode()


def c3d_file():
    (labels, frames), file = standing(), io.BytesIO()
    writer = c3d.Writer(point_rate=100, point_units="mm")
    writer.add_frames(
        [(np.pad(each, [(0, 0), (0, 2)]).astype("f4"), np.zeros((0, 0))) for each in frames]
    )
    writer.set_point_labels(labels)
    writer.write(file)
    return file.getvalue()


def bundled_bytes(folder, name):
    return (bundled(folder) / name).read_bytes()


def marker_numbers(path):
    markers = read_markers(path)
    return [*markers.time, *np.nan_to_num([*markers.places.values()], posinf=np.inf).ravel()]


def motion_numbers(path):
    motion = read_motion(path)
    return [motion.time, *motion.values()]


def terrain_numbers(path):
    mesh = load_environment(path, changes={"terrain.tracks": 1}).mesh
    return mesh.vertices


MOT = b"walk\nnRows=2\ninDegrees=yes\nendheader\ntime\tknee_angle\tx\n0\t-60.5\t1\n0.1\t-3\t2\n"
CSV = b'Time;Knee angle;Note\n0;-60,5;"a; b"\n0,1;-3;\n0,2;-1e1;c\n'
AGENTS = read_settings(bundled("marl") / "amputee.toml", AgentsFile)

# By file name: a sound file, and what gives the numbers in such a file.
READERS = {
    "walk.mot": (lambda: MOT, motion_numbers),
    "walk.csv": (lambda: CSV, motion_numbers),
    "curve.csv": (lambda: b"samples,return\n0,1.5\n10,2\n", lambda p: read_curve(p).returns),
    "walk.trc": (trc, marker_numbers),
    "walk.c3d": (c3d_file, marker_numbers),
    "robot.osim": (
        lambda: bundled_bytes("models", "cable-robot.osim"),
        lambda p: len(proofread(p)),
    ),
    "course.toml": (lambda: bundled_bytes("envs", "amputee-course.toml"), terrain_numbers),
    "agents.json": (
        lambda: json.dumps(AGENTS.model_dump(exclude_defaults=True)).encode(),
        lambda path: read_settings(path, AgentsFile).ippo.learning_rate,
    ),
    **{
        name: (lambda name=name: MESHES[name], lambda path: read_mesh(path).areas)
        for name in ("plain.obj", "binary.stl", "text.stl", "text.vtp")
    },
}


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(name, tmp_path):
    (make, numbers), path = READERS[name], tmp_path / name
    path.write_bytes(sound := make())
    assert np.isfinite(numbers(path)).all()

    @given(damaged(sound))
    def read(content):
        path.write_bytes(content)
        try:
            assert np.isfinite(numbers(path)).all()
        except InputError as error:
            assert name in str(error)

    read()


def keys_of(table):
    for key, value in table.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in keys_of(value))


@given(st.sampled_from(environment_names()), st.data())
def test_any_value_for_any_key_is_taken_or_refused_by_name(name, data):
    keys = [*keys_of(load_environment(name).settings.model_dump()), *keys_of(AGENTS.model_dump())]
    pieces = st.sampled_from([each[:200].decode(errors="replace") for each in PIECES])
    value = "".join(data.draw(st.lists(pieces, max_size=3)))
    changes = parse_changes([f"{data.draw(st.sampled_from(keys))}={value}"])

    try:
        settings = load_environment(name, changes=changes).settings
        assert type(settings).model_validate_json(settings.model_dump_json()) == settings
    except InputError as error:
        assert ".toml: " in str(error)


def value_of(term, x):
    if not isinstance(term, tuple):
        return x if term == "x" else term
    operations = {"+": np.add, "-": np.subtract, "*": np.multiply, "sin": np.sin, "max": max}
    return operations[term[0]](*(value_of(each, x) for each in term[1:]))


def joined(parts):
    """Each part is a text and its value."""
    return st.one_of(
        st.builds(lambda a, b: (f"({a[0]} + {b[0]})", a[1] + b[1]), parts, parts),
        st.builds(lambda a, b: (f"({a[0]}-2*{b[0]})", a[1] - 2 * b[1]), parts, parts),
        st.builds(lambda a, b: (f"max({a[0]}, {b[0]})", max(a[1], b[1])), parts, parts),
        st.builds(lambda a: (f"-sin({a[0]})", -math.sin(a[1])), parts),
        st.builds(lambda a: (f"square({a[0]})", a[1] * a[1]), parts),
    )


@given(
    st.recursive(st.sampled_from([("q", 0.3), ("k", 1.3), ("1.5e-1", 0.15)]), joined, max_leaves=6)
)
def test_an_expression_keeps_its_value(expression):
    text, value = expression

    assert value_of(formula(f"{text}; k = q + 1", q="x"), 0.3) == pytest.approx(value)


def leaves(term):
    return [x for each in term[1:] for x in leaves(each)] if isinstance(term, tuple) else [term]


@given(damaged(b"-k * tanh(q / 0.5)^2 + min(q, 3); k = 10 * step(q)"))
def test_a_damaged_expression_is_refused_or_holds_only_numbers_and_its_variable(content):
    with suppress(FormulaError):
        term = formula(content.decode(errors="replace"), q="x")
        assert all(leaf == "x" or math.isfinite(leaf) for leaf in leaves(term))
