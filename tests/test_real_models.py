"""Other people's models, unedited, from ../shared/data."""

import re

import numpy as np
import pytest
import tolerance
from conftest import thorough_unless
from oracle import Twin, assert_rows_close, trajectory_error_deg

from osimrl import Simulator
from osimrl.checking.comparison import compare_wrapped_paths

PLAIN = [
    "OS4_gait14dof15musc_2act_LTFP_VR_DynAct.osim",
    "opensim_models/gait10dof18musc.osim",
    "opensim_models/gait2392_millard2012muscle.osim",
    "opensim_models/gait2392_thelen2003muscle.osim",
    "osim_rl/gait9dof18musc.osim",
    "osim_rl/gait14dof22musc_20170320.osim",
    "rug_stairs_ramp/healthy_ramp_up.osim",
    "rug_stairs_ramp/transfemoral_amputee_stairs_up.osim",
    "rug_terrain/OS4_gait14dof22musc_terrain.osim",
    "rug_tfp/OS4_gait09dof15musc_2act_LTFP_VR_stairs_up.osim",
]
WRAPPED = ["opensim_models/arm26.osim", "opensim_models/Rajagopal2016.osim"]
QUICK_TRIALS = [name for name in PLAIN + WRAPPED if not re.search("rug_|millard|Rajagopal", name)]


@pytest.mark.parametrize("name", [name for name in PLAIN if "millard" not in name])
def test_accelerations_as_they_settle(shared_data, name):
    path = shared_data / "models" / name
    twin, simulator = Twin(path), Simulator(path)
    controls = 0.3 * twin.random_controls(12, seed=0)
    # Not for longer: on its soft floor, one model's foot then sinks out of sight.
    states = np.array([simulator.step(each, 0.01)[0] for each in controls], float)

    assert_rows_close(*twin.both_rates(states), tolerance.SAMPLED_CURVE)


@pytest.mark.parametrize("name", thorough_unless(PLAIN + WRAPPED, *QUICK_TRIALS))
def test_the_trial_at_the_default_step(shared_data, name):
    bound = tolerance.WRAPPED_MODEL_RMS_DEG if name in WRAPPED else tolerance.REAL_MODEL_RMS_DEG

    assert trajectory_error_deg(shared_data / "models" / name) < bound


@pytest.mark.parametrize("name", WRAPPED)
def test_wrapped_paths_over_the_joints_ranges(shared_data, name):
    twin = Twin(shared_data / "models" / name)

    errors = compare_wrapped_paths(twin.loaded, twin.mechanics, poses=25).values()

    assert len(errors) >= 5
    assert max(each.length_mm for each in errors) < 1
    assert max(each.moment_arm_mm for each in errors) < 2
