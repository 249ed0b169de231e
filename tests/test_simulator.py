import numpy as np
import pytest
import tolerance
from numpy.testing import assert_allclose, assert_array_equal

from osimrl import InputError, Simulator, UnsupportedModelError, terrain
from osimrl.compiler import cache, kernel
from osimrl.compiler.target import Target, host
from osimrl.files import bundled
from osimrl.model.opensim_api import opensim
from osimrl.simulator import reference

BOTH = pytest.mark.parametrize("backend", ["compiled", "opensim"])


def excitations(steps, seed, count=1):
    random = np.random.default_rng(seed)
    muscles, motors = (
        random.uniform(0.02, 0.3, (steps, count, 15)),
        random.uniform(-0.03, 0.03, (steps, count, 2)),
    )
    return np.concatenate([muscles, motors], axis=2)


@pytest.mark.parametrize(("ground", "x", "y"), [("level", 0.0, 0.95), ("stairs", 0.7, 1.46)])
def test_trajectories_stay_with_opensim(amputee, ground, x, y):
    mesh = getattr(terrain, ground)()
    exact = Simulator(amputee, 2, "opensim", terrain=mesh, accuracy=1e-6)
    exact.state[:, 3:5] = x, y
    # The default step, and the one that the environments use.
    fast = [Simulator(amputee, 2, terrain=mesh, max_step=step) for step in (1e-3, 2e-3)]
    for simulator in fast:
        simulator.state = exact.state
    angles = [coordinate.angular for coordinate in exact.outline.coordinates]
    errors, loads = [], []

    for controls in excitations(40, seed=0, count=2):
        truth = exact.step(controls, 0.01)
        errors.append([(each.step(controls, 0.01) - truth)[:, :14][:, angles] for each in fast])
        loads.append(exact.forces().contacts[..., 1].sum(axis=1))

    assert np.max(loads, axis=0).min() > 300  # the feet did bear load
    assert (
        np.degrees(np.sqrt(np.mean(np.square(errors), axis=(0, 2, 3)))).max()
        < tolerance.TRAJECTORY_RMS_DEG
    )


@BOTH
def test_names_and_defaults_are_opensims(amputee, backend):
    simulator = Simulator(amputee, 3, backend)
    model = opensim.Model(str(amputee))
    state = model.initSystem()

    assert simulator.state.shape == (3, 60) and len(simulator.control_names) == 17
    assert not any("lumbar" in name or "hip_rotation" in name for name in simulator.state_names)
    assert_allclose(
        simulator.state[2],
        [model.getStateVariableValue(state, n) for n in simulator.state_names],
        atol=1e-7,
    )


def test_a_result_does_not_depend_on_batch_lane_or_threads(amputee):
    controls = excitations(30, seed=1, count=37)

    def final_states(rows, threads):
        simulator = Simulator(amputee, len(rows), threads=threads, terrain=terrain.stairs())
        simulator.state[:, 3:5] = np.transpose([0.55 + 0.01 * rows, 1.46 + 0 * rows])
        return [simulator.step(each[rows], 0.02) for each in controls][-1]

    whole = final_states(np.arange(37), threads=1)

    assert np.isfinite(whole).all()
    assert_array_equal(final_states(np.arange(37)[::-1], threads=3), whole[::-1])
    assert_array_equal(final_states(np.array([20]), threads=2), whole[[20]])


@pytest.mark.skipif("+avx2" not in host().features, reason="needs an x86 processor with AVX2")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2"), ("nehalem", "")])
def test_narrower_vectors_give_the_same_motion(amputee, monkeypatch, cpu, features):
    def final_state():
        simulator = Simulator(amputee, 11, terrain=terrain.stairs())
        simulator.state[:, 3], simulator.state[:, 4] = np.linspace(0.6, 0.72, 11), 1.46
        return [simulator.step(each, 0.01) for each in excitations(10, seed=0, count=11)][-1]

    widest, target = final_state(), Target(host().triple, cpu, features)
    for module in (cache, kernel):
        monkeypatch.setattr(module, "host", lambda: target)

    assert_allclose(final_state()[:, :14], widest[:, :14], atol=1e-3)  # float32 rounds differently


@BOTH
def test_a_state_that_was_read_does_not_change_later(amputee, backend):
    simulator = Simulator(amputee, 1, backend)
    before = simulator.state
    kept = before.copy()

    simulator.step(excitations(1, 0)[0], 0.01)

    assert_array_equal(before, kept)
    assert not np.array_equal(simulator.state, kept)


@BOTH
def test_controls_are_clipped_to_the_actuators_range(amputee, backend):
    simulator = Simulator(amputee, 2, backend)

    state = simulator.step([[7] * 8 + [-7] * 9, [1] * 8 + [0.01] * 7 + [-1] * 2], 0.004)

    assert_array_equal(state[0], state[1])


@BOTH
def test_a_diverged_simulation_leaves_its_neighbours_alone(amputee, backend):
    simulator, alone, controls = (
        Simulator(amputee, 2, backend),
        Simulator(amputee, 1, backend),
        np.full(17, 0.05),
    )
    simulator.state[0, 14:28] = np.nan

    state = simulator.step(controls, 0.01)

    assert not np.isfinite(state[0]).all()
    assert_array_equal(state[1], alone.step(controls, 0.01)[0])


def test_opensims_work_in_a_step_is_bounded(amputee, monkeypatch):
    def after_a_step():
        return Simulator(amputee, 1, "opensim", accuracy=1e-9).step(np.ones(17), 0.01)

    converged = after_a_step()
    monkeypatch.setattr(reference, "SMALLEST_STEP", 2e-3)

    assert np.isfinite(converged).all()
    assert not np.allclose(after_a_step(), converged, rtol=1e-5)  # it gave up on the accuracy


def test_bad_arguments_are_refused_and_change_nothing(amputee):
    simulator = Simulator(amputee, 2)
    before, controls = simulator.state.copy(), np.zeros((2, 17))
    controls[1, 7] = np.nan

    with pytest.raises(InputError, match=r"'vasti_r' of simulation 1 is nan"):
        simulator.step(controls, 0.01)
    with pytest.raises(InputError, match=r"shape \(2, 17\)"):
        simulator.step(np.zeros((17, 2)), 0.01)
    with pytest.raises(InputError, match="duration"):
        simulator.step(np.zeros(17), -1)
    with pytest.raises(InputError, match="count"):
        Simulator(amputee, 0)
    with pytest.raises(InputError, match="Did you mean 'opensim'"):
        Simulator(amputee, backend="OpenSim")
    assert_array_equal(simulator.state, before)


def test_kernels_are_cached_until_the_model_changes(amputee, edited, monkeypatch):
    Simulator(amputee)
    compiled, compile_graph = [], cache.compile_graph
    monkeypatch.setattr(
        cache, "compile_graph", lambda graph: compiled.append(1) or compile_graph(graph)
    )

    same = Simulator(edited(amputee, name="copy.osim"))
    assert not compiled
    weaker = Simulator(edited(amputee, ("<optimal_force>300<", "<optimal_force>100<")))
    assert compiled
    # Briefly, so that the ankle has not reached its limit and its speed follows the torque.
    strong, weak = (each.step(np.ones(17), 0.003)[0, 27] for each in (same, weaker))
    assert strong == pytest.approx(3 * weak, rel=0.05)


def test_an_unsupported_component_is_named_and_runs_in_opensim(amputee, edited):
    frame = "<socket_frame>/bodyset/pelvis</socket_frame>"
    wind = f'<PrescribedForce name="wind">{frame}</PrescribedForce>'
    path = edited(amputee, ("</objects></ForceSet>", f"{wind}</objects></ForceSet>"))

    with pytest.raises(UnsupportedModelError, match=r'PrescribedForce \(wind\).*backend="opensim"'):
        Simulator(path)
    assert np.isfinite(Simulator(path, backend="opensim").step(np.zeros(17), 0.01)).all()


def test_a_missing_or_open_mesh_is_named(amputee, edited, tmp_path):
    path = edited(amputee, ("../contact/heel.obj", "heel.obj"))
    with pytest.raises(InputError, match=r"'r_heel' is missing.*Geometry"):
        Simulator(path)

    lines = (bundled("contact") / "heel.obj").read_text().splitlines()
    (tmp_path / "heel.obj").write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match=r"heel\.obj: a contact mesh must be closed"):
        Simulator(path)


def test_a_mesh_is_found_in_the_geometry_folder(amputee, edited, tmp_path):
    (tmp_path / "Geometry").mkdir()
    (tmp_path / "Geometry" / "talón.obj").write_bytes(
        (bundled("contact") / "heel.obj").read_bytes()
    )
    moved = Simulator(edited(amputee, ("../contact/heel.obj", "talón.obj")))

    assert_array_equal(moved.step(np.zeros(17), 0.1), Simulator(amputee).step(np.zeros(17), 0.1))


def test_a_file_that_is_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.osim: no such file"):
        Simulator(tmp_path / "absent.osim")
    (tmp_path / "notes.osim").write_text("not a model")
    with pytest.raises(InputError, match=r"notes\.osim"):
        Simulator(tmp_path / "notes.osim")
