"""How far the compiled physics may be from OpenSim's, in float64, and why."""

# The equations are the same, so only rounding and the series for exp, sin and cos remain.
LENGTH_M = 1e-11
ROTATION = 1e-11
MOMENT_ARM_M = 1e-8  # OpenSim's solver for moment arms is itself only this good
FORCE_N = 1e-5  # stiff tendons turn 1e-12 m into this
RELATIVE = 1e-7

# OpenSim stops its search for equilibrium at 1e-8 of the muscle's strength.
FIBER_LENGTH_M = 1e-7

# The fixed step is the one intended difference. Over 0.4 s, against OpenSim at accuracy 1e-6.
TRAJECTORY_RMS_DEG = 0.25
