"""The files in models/, contact/ and motions/."""

import subprocess
import sys

import numpy as np
import pytest
from oracle import Twin, assert_rows_close

from osimrl.model.loader import LoadedModel
from osimrl.simulator.reference import OpenSimBackend


@pytest.fixture(scope="module")
def twin(amputee):
    return Twin(amputee)


def test_plain_opensim_loads_it_without_a_warning(amputee, tmp_path):
    code = "import opensim, sys; opensim.Model(sys.argv[1]).initSystem()"

    result = subprocess.run(
        [sys.executable, "-c", code, amputee],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )

    assert "Loaded model" in result.stdout
    assert "[warning]" not in result.stdout and "[error]" not in result.stdout and not result.stderr


def test_its_dynamics_equal_the_published_files(twin, shared_data):
    real = LoadedModel(shared_data / "models" / "OS4_gait14dof15musc_2act_LTFP_VR_DynAct.osim")
    names, backend = twin.outline.state_names, OpenSimBackend(real, 1e-6)
    states, controls = twin.random_states(64, seed=0, spread=1.1), twin.random_controls(64, seed=0)
    states[:, twin.column("pelvis_ty/value")] = 2  # in the air, since the contact is ours

    def real_rates(values, levels):
        real.set_controls(levels)
        real.model.realizeAcceleration(state := backend.load_state(values))
        return [real.model.getStateVariableDerivativeValue(state, name) for name in names]

    assert real.outline.state_names == names and real.outline.controls == twin.outline.controls
    assert real.outline.coordinates == twin.outline.coordinates
    ours = twin.opensim(
        lambda s: [twin.model.getStateVariableDerivativeValue(s, n) for n in names],
        states,
    )
    assert_rows_close(ours, np.array(list(map(real_rates, states, controls))), 1e-12)
