"""Tables, models and settings as people save and type them."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from osimrl import InputError, read_motion, read_stimulation_logs
from osimrl.files import bundled
from osimrl.model.loader import LoadedModel
from osimrl.settings import parse_changes
from osimrl.tables import read_table
from osimrl.tasks.config import load_environment

STAIRS = bundled("envs") / "amputee-stairs.toml"
NUMBERS = st.floats(-1e9, 1e9)


@given(
    rows=st.lists(st.tuples(NUMBERS, NUMBERS), min_size=2, max_size=6),
    remark=st.sampled_from(["", "trial 2", 'a "b", c; d', "two\nlines", "Zoë"]),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from(["", "\ufeff", "A title, with a and b\n\n", "# saved today\n"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_a_table_comes_back_exactly_from_any_dialect(
    tmp_path_factory, rows, remark, separator, mark, ending, quoting, above, case
):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "dialect.csv"
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerow(map(case, ["a", "note", "b"]))
    for a, b in rows:
        writer.writerow([f"{a:.17e}".replace(".", mark), remark, repr(b).replace(".", mark)])
        writer.writerow(["", "", ""])
    path.write_bytes((above + text.getvalue()).replace("\n", ending).encode())

    table = read_table(path, ["a", "b"])

    assert list(zip(table.column("a"), table.column("b"), strict=True)) == rows
    assert table.numeric_names() == [case("a"), case("b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('time,x,note\n0,1,"late\n1,2,\n2,3,\n', "line 2: .*quotation mark"),
        ('time,x,note\n0,1,"a\nb"\n1,oops,\n', "line 4, column 'x': 'oops' is not a number"),
        ("time,x\nms,mm\n0,1\n1,2\n", "line 2.*gives units"),
        ("time,x\n0,1\n1,1_0\n", "line 3.*'1_0' is not a number"),
        ("time,x\n0,1\n1,9.9e99\n", "line 3.*beyond the limit"),
    ],
)
def test_a_fault_in_a_table_is_named(text, message, tmp_path):
    (tmp_path / "walk.csv").write_text(text)

    with pytest.raises(InputError, match=rf"walk\.csv.*{message}"):
        read_motion(tmp_path / "walk.csv")


def test_a_header_that_lacks_a_column_says_which(tmp_path):
    (tmp_path / "curve.csv").write_text("My run\nsamples;reward\n0;1\n1;2\n")

    with pytest.raises(InputError, match="Line 2 lacks return"):
        read_table(tmp_path / "curve.csv", ["samples", "return"])


@pytest.mark.parametrize(
    ("row", "message"), [("60,0,0", "'shoulder' would be 60 rad"), ("1,0,1e20", "'elbow_speed'")]
)
def test_a_log_whose_unit_cannot_be_right_is_refused(row, message, tmp_path):
    header = "time,shoulder,shoulder_speed,elbow_speed,elbow,shoulder_target,elbow_target"
    rows = f"0,1,0,0,1,1,1,0,0,0,0\n0.1,{row},1,1,1,0,0,0,0"
    (tmp_path / "p1.csv").write_text(
        f"inDegrees=no\n{header},biceps,triceps,pectoralis,deltoid\n{rows}"
    )

    with pytest.raises(InputError, match=rf"p1\.csv, line 4: {message}"):
        read_stimulation_logs([tmp_path / "p1.csv"])


def test_small_angles_follow_a_unit_that_is_stated_as_true(tmp_path):
    (tmp_path / "sway.sto").write_text("inDegrees = True\ntime\tankle_angle\n0\t1\n1\t2\n")

    assert_allclose(read_motion(tmp_path / "sway.sto")["ankle_angle"], np.radians([1, 2]))


def test_a_spline_that_has_lost_a_value_is_refused(amputee, edited):
    with pytest.raises(InputError, match=r"line \d+: .* has 6 values of <x>, but 7 of <y>"):
        LoadedModel(edited(amputee, ("-0.174533 0.159149 2.0944</x>", "0.159149 2.0944</x>")))


def test_a_model_in_another_encoding_loads_or_says_so(amputee, tmp_path):
    text, path = amputee.read_text(), tmp_path / "model.osim"

    path.write_text(text.replace("<credits>", "<credits>Müller. "), "cp1252")
    assert LoadedModel(path).outline.mass == pytest.approx(67.39, abs=0.01)
    for encoding in ("cp1252", "utf-16"):
        path.write_text(text.replace("vasti_r", "vastü_r"), encoding)
        with pytest.raises(InputError, match=r"model\.osim.*not UTF-8"):
            LoadedModel(path)


def test_an_environment_file_from_windows_is_the_same(edited):
    path = edited(STAIRS, ("../", "..\\\\"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    ours, clean = load_environment(path), load_environment(STAIRS)

    assert (ours.model, ours.motions, ours.agents) == (clean.model, clean.motions, clean.agents)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rise = 0.17", "rise = 0,17", "'rise = 0,17.*decimal point"),
        ("rise = 0.17", "rise = .17", "a digit on each side"),
        ('kind = "stairs"', "kind = stairs", "Put text in quotes"),
        ('kind = "stairs"', "kind = \u201cstairs\u201d", "straight quotes"),
        ("version = 1", "add_feet = True", "lower case"),
        ("../models/gait", r"C:\Users\gait", "not with a backslash"),
        ("../models/gait", r"C:\new\rough", "Write paths with /"),
    ],
)
def test_a_typing_slip_in_toml_is_explained(edited, old, new, message):
    with pytest.raises(InputError, match=rf"amputee-stairs\.toml: .*{message}"):
        load_environment(edited(STAIRS, (old, new)))


@given(st.floats(allow_nan=False) | st.integers() | st.lists(st.integers(), max_size=3))
def test_a_value_that_is_set_arrives_as_it_was_typed(value):
    assert parse_changes([f" reward.effort = {value}"]) == {"reward.effort": value}
