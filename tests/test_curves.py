import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osimrl import InputError, area_ratio
from osimrl.learning.curves import Curve, compare, read_curve


def test_every_point_counts():
    assert area_ratio([1, 1, 1], [1, 1, 1]) == 0
    assert area_ratio([1, 5, 1], [1, 1, 1]) == pytest.approx(2)  # the end points alone give 0


def test_uneven_spacing_on_the_shared_range():
    transfer, scratch = ([0, 1, 10], [0, 4, 4]), ([0.5, 5, 20], [2, 2, 2])

    assert area_ratio(transfer, scratch) == pytest.approx((1.5 + 36 - 19) / 19)
    assert area_ratio(transfer, scratch, budget=1) == pytest.approx(0.5)


def test_a_better_negative_curve_is_positive():
    assert area_ratio([-5, -5], [-10, -10]) == pytest.approx(0.5)


@given(
    st.lists(st.floats(1, 100), min_size=2, max_size=20),
    st.sampled_from([-1, 1]),
    st.floats(0.01, 50),
    st.floats(0.1, 1e6),
)
def test_a_gain_is_positive_in_any_units(returns, sign, gain, unit):
    scratch, steps = sign * np.array(returns), np.arange(len(returns))

    ratio = area_ratio(scratch + gain, scratch)

    assert ratio > 0
    assert area_ratio(
        (steps * unit, (scratch + gain) * unit), (steps * unit, scratch * unit)
    ) == pytest.approx(ratio)


@pytest.mark.parametrize(
    ("transfer", "scratch", "message"),
    [
        ([1, 2], [0, 0], "is zero"),
        ([1, 2], [-1, 1], "is zero"),
        ([1], [1, 2], "two or more"),
        ([1, np.nan], [1, 2], "NaN"),
        (([0, 1, 2], [1, 2]), [1, 2], "equally long"),
        (([1, 0], [1, 2]), [1, 2], "must increase"),
        (([5, 6], [1, 2]), [1, 2], "share no range"),
    ],
)
def test_what_has_no_ratio_says_why(transfer, scratch, message):
    with pytest.raises(InputError, match=message):
        area_ratio(transfer, scratch)


def test_the_other_measures():
    samples = np.array([0.0, 50, 100])
    transfer = Curve(samples, np.array([20.0, 120, 120]), np.array([0, 1.0, 1]))
    scratch = Curve(samples, np.array([0.0, 50, 100]), np.array([0, 0, 0.5]))

    result = compare(transfer, scratch)

    assert (result["jump_start"], result["final_gain"]) == pytest.approx((20, 25))
    assert result["samples_to_threshold"] == pytest.approx({"transfer": 32.75, "scratch": 85.5})
    assert result["samples_to_success"] == {"transfer": pytest.approx(45), "scratch": None}
    assert result["area_ratio_by_budget"][4] == pytest.approx({"samples": 50, "area_ratio": 1.8})
    assert result["area_ratio_by_budget"][-1]["area_ratio"] == result["area_ratio"]


@pytest.mark.parametrize(
    "text",
    [
        "samples,return\n0,1.5\n2000,-2.25\n",
        "\ufeffSamples;Return\r\n0;1,5\r\n\r\n;\r\n2000;-2,25\r\n",
        "My run: samples and return\n\nnote\treturn\tsamples\nfirst\t1.5\t0\n\t-2.25\t2e3",
        ',"samples", "return",\n0,0,"1,5",\n1,2000,"-2,25",\n',
        "samples   return\n  0  1.5\n 2000  -2.25\n",
    ],
)
def test_curves_as_people_save_them(text, tmp_path):
    (tmp_path / "curve.csv").write_bytes(text.encode())

    curve = read_curve(tmp_path / "curve.csv")

    assert (curve.samples.tolist(), curve.returns.tolist()) == ([0, 2000], [1.5, -2.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps,reward\n0,1\n1,2\n", "no header row with the columns samples, return"),
        ("samples,return\n0,1\n1,oops\n", "line 3, column 'return': 'oops' is not a number"),
        ("samples,return\n#DIV/0!,1\n1,2\n2,3\n", "line 2, column 'samples': '#DIV/0!' is not"),
        ("samples;return\n0;1,5\n2.000;2\n", "line 3.*thousands"),
        ("samples,return\n0,1\n1,\n", "line 3, column 'return': is empty"),
        ("samples,return\n0,1,5\n1,2,5\n", "line 2: 3 cells under 2 names"),
        ("samples;return\n0;1\n2,000;2\n", "line 3.*thousands"),
        ("samples,return\n5,1\n5,2\n", "line 3: 'samples' must increase"),
    ],
)
def test_a_bad_curve_is_refused_with_its_place(text, message, tmp_path):
    (tmp_path / "curve.csv").write_text(text)

    with pytest.raises(InputError, match=rf"curve\.csv.*{message}"):
        read_curve(tmp_path / "curve.csv")
