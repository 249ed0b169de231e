"""The compiler against NumPy, on every vector width that this processor can run."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from osimrl.cache import cached_arrays
from osimrl.compiler import elementary as el
from osimrl.compiler.cache import cached_kernel
from osimrl.compiler.derivatives import gradient, variable
from osimrl.compiler.flow import SpreadTable, Stash, Table, lane_by_lane, loop, when
from osimrl.compiler.kernel import Kernel, compile_graph
from osimrl.compiler.target import Target, host
from osimrl.compiler.trace import BySimulation, trace

TARGETS = [host()]
if "+avx2" in host().features:
    TARGETS += [Target(host().triple, "haswell", "+avx2"), Target(host().triple, "nehalem", "")]
EVERY_TARGET = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.cpu)
EVERY_DTYPE = pytest.mark.parametrize("dtype", ["float32", "float64"])


def run(function, inputs, dtype="float64", target=None, threads=1):
    inputs = np.atleast_2d(inputs)
    graph = trace(lambda rows: [function(*rows)], [len(inputs)], dtype)
    return Kernel(compile_graph(graph, target))(inputs, threads=threads)[0]


@pytest.mark.parametrize(
    ("features", "bits"), [("+avx2,+avx512f", 512), ("+avx2,-avx512f", 256), ("+neon", 128)]
)
def test_vector_width_follows_the_processor(features, bits):
    assert Target("", "", features).vector_bits == bits


@EVERY_TARGET
@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e-6), ("float64", 1e-13)])
def test_elementary_functions(target, dtype, error):
    x = np.linspace(-12, 12, 1001).astype(dtype)

    results = run(
        lambda x: [el.exp(x), *el.sincos(x), el.floor(x), el.sqrt(abs(x))], x, dtype, target
    )

    x = x.astype(float)
    assert_allclose(results[0], np.exp(x), rtol=error)
    assert_allclose(results[1:], [np.sin(x), np.cos(x), np.floor(x), abs(x) ** 0.5], atol=error)


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: -a,
    lambda a, b: a / (1 + b * b),
    el.minimum,
    el.maximum,
    lambda a, b: el.where((a < b) & (a > -1.0) | (b < -1.0), a, b),
]


@given(
    st.lists(
        st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 99), st.integers(0, 99)), max_size=12
    )
)
def test_folding_never_changes_a_result(program):
    def function(x, y):
        values = [x, y, 0.0, 1.0, -1.0, 0.5]
        for operation, first, second in program:
            values.append(operation(values[first % len(values)], values[second % len(values)]))
        return values

    inputs = np.random.default_rng(0).uniform(-2, 2, (2, 9))

    expected = np.transpose([function(*column) for column in inputs.T.tolist()])
    assert_allclose(run(function, inputs), expected, rtol=1e-9, atol=1e-12)


@EVERY_TARGET
@EVERY_DTYPE
def test_each_lane_loops_and_branches_by_itself(target, dtype):
    def odd_sum(count):
        def add(counter, totals):
            odd = counter - 2 * el.floor(counter / 2) > 0.5
            return when(odd, lambda: [totals[0] + counter], totals)

        return loop(count, add, [0.0])

    counts = np.random.default_rng(0).integers(0, 12, 37)

    assert_array_equal(run(odd_sum, counts, dtype, target)[0], (counts // 2) ** 2)


@EVERY_TARGET
@EVERY_DTYPE
def test_tables_and_stashes(target, dtype):
    data = np.arange(70.0).reshape(10, 7)

    def function(row):
        table = Table(data)
        stash = Stash(3, 3, lambda counter: table[row + counter])
        total = loop(
            3, lambda counter, sums: [sums[0] + stash[counter][6] + table[counter][1]], [0.0]
        )
        return [*table[row], *total]

    rows = np.random.default_rng(0).integers(0, 8, 21)

    results = run(function, rows, dtype, target)

    assert_array_equal(results[:7].T, data[rows])
    assert_array_equal(results[7], [data[r : r + 3, 6].sum() + data[:3, 1].sum() for r in rows])


def test_wild_row_numbers_stay_inside_the_table():
    results = run(lambda row: Table([[1.0], [2.0], [3.0]])[row], [-5, 99, np.nan, np.inf, 1e30])

    assert results[0, :2].tolist() == [1, 3] and set(results[0]) <= {1, 2, 3}


def test_nan_survives_clipping():
    assert np.isnan(run(lambda x: [el.clip(x, 0.0, 1.0), el.exp(x)], [np.nan])).all()


def test_if_on_a_traced_value_is_an_error():
    with pytest.raises(TypeError, match="where"):
        run(lambda x: [1.0 if x > 0.0 else 0.0], [1.0])


@given(count=st.integers(1, 100), threads=st.integers(1, 5))
def test_any_count_on_any_number_of_threads(count, threads):
    assert_array_equal(
        run(lambda x: [x * x], np.arange(count), threads=threads)[0], np.arange(count) ** 2
    )


@EVERY_TARGET
@EVERY_DTYPE
@pytest.mark.parametrize("rows", [1, 16, 37])
def test_an_output_by_simulation_has_the_same_numbers_and_spares_the_next(target, dtype, rows):
    def function(x):
        values = [x[0] + 100 * row for row in range(rows)]
        return [x, BySimulation(values), x, BySimulation(values)]

    x = np.arange(77.0)[None]
    kernel = Kernel(compile_graph(trace(function, [1], dtype), target))

    before, first, between, last = kernel(x, threads=2)

    assert first.T.flags.c_contiguous
    assert_array_equal([first, last], [x + 100 * np.arange(rows)[:, None]] * 2)
    assert_array_equal([before, between], [x, x])


def test_a_full_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("OSIMRL_CACHE", str(tmp_path))
    monkeypatch.setattr("osimrl.cache.MAX_CACHE_BYTES", 3500)
    (notes := tmp_path / "notes.arrays").write_bytes(bytes(5000))
    builds = []

    for key in "abcadacdb":
        cached_arrays(key, lambda key=key: builds.append(key) or {"x": np.zeros(125)})
        for each in tmp_path.iterdir():  # an hour passes
            os.utime(each, (0, each.stat().st_mtime - 3600))

    assert "".join(builds) == "abcdb"
    assert notes.exists() and len(list(tmp_path.iterdir())) == 4


def test_the_cache_serves_a_key_once_and_rebuilds_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("OSIMRL_CACHE", str(tmp_path))
    builds = []

    def triple(key):
        def build():
            builds.append(key)
            return trace(lambda rows: [[3 * rows[0]]], [1], "float32")

        return cached_kernel(key, build)(np.ones((1, 2)))[0].tolist()

    assert triple("a") == triple("a") == [[3, 3]] and builds == ["a"]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-40] + bytes(40))
    assert triple("a") == triple("b") == [[3, 3]] and builds == ["a", "a", "b"]


@EVERY_TARGET
@pytest.mark.parametrize(("dtype", "error"), [("float32", 2e-6), ("float64", 1e-12)])
def test_inverse_functions(target, dtype, error):
    x, y = np.random.default_rng(0).normal(0, 5, (2, 500)).astype(dtype)

    def functions(x, y):
        return [el.log(abs(x)), el.atan2(y, x), el.asinh(x), el.tanh(x)]

    expected = [np.log(abs(x)), np.arctan2(y, x), np.arcsinh(x), np.tanh(x)]
    assert_allclose(run(functions, [x, y], dtype, target), expected, rtol=error, atol=error)


def test_gradients_match_calculus():
    x, y = np.random.default_rng(0).uniform(0.5, 2, (2, 50))

    def slopes(x, y):
        u, v = variable("u", x), variable("v", x * y)  # v is not looked into
        first = gradient(el.sqrt(u) * el.exp(v) - el.maximum(u, 1.0) / v)
        return [first["u"], first["v"], gradient(first["v"])["u"]]

    v, grown = x * y, np.exp(x * y)
    expected = [
        grown / (2 * np.sqrt(x)) - (x > 1) / v,
        np.sqrt(x) * grown + np.maximum(x, 1) / v**2,
        grown / (2 * np.sqrt(x)) + (x > 1) / v**2,
    ]
    assert_allclose(run(slopes, [x, y]), expected, rtol=1e-10)


@EVERY_TARGET
@EVERY_DTYPE
def test_a_lane_that_has_a_vector_to_itself_sums_the_rows(target, dtype):
    rows = np.random.default_rng(0).integers(1, 9, (37, 2))

    def function(x, row):
        spread, plain, large = SpreadTable(rows), Table([[2.0], [3.0]]), x > 4.0

        def add(counter, sums):
            first, second = spread[counter]
            term = el.where(large, first * x, second) * plain[row][0]
            return [total + k * term for k, total in enumerate(sums)]

        return lane_by_lane(x > 1.0, lambda: loop(spread.rows, add, [0.0] * 19), [-x] * 19)

    x = np.arange(21) % 7
    results = run(function, [x, x % 2], dtype, target)

    sums = np.where(x > 4, x * rows[:, 0].sum(), rows[:, 1].sum()) * (2 + x % 2)
    assert_array_equal(results, np.where(x > 1, np.outer(range(19), sums), -x))


def test_a_loop_that_overruns_goes_to_the_greatest_count():
    def count(n):
        return loop(n, lambda _, total: [total[0] + 1], [0.0], overruns=True)

    assert run(count, [0, 3.5]).tolist() == [[3, 3]]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_cache_entry_that_others_can_write_or_have_renamed_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("OSIMRL_CACHE", str(tmp_path))
    cached_arrays("a", lambda: {"x": np.array([1])})
    (first,) = tmp_path.iterdir()
    first.chmod(0o666)
    assert cached_arrays("a", lambda: {"x": np.array([2])})["x"] == 2
    assert cached_arrays("a", lambda: {"x": np.array([3])})["x"] == 2

    cached_arrays("b", lambda: {"x": np.array([4])})
    next(path for path in tmp_path.iterdir() if path != first).replace(first)

    assert cached_arrays("a", lambda: {"x": np.array([5])})["x"] == 5
