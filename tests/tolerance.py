"""How far the compiled physics may be from OpenSim's, in float64, and why."""

# The equations are the same, so only rounding and the series for exp, sin and cos remain.
LENGTH_M = 1e-11
ROTATION = 1e-11
MOMENT_ARM_M = 1e-8  # OpenSim's solver for moment arms is itself only this good
FORCE_N = 1e-5  # stiff tendons turn 1e-12 m into this
RELATIVE = 1e-7

# Millard's curves are tables of cubics. Fibre speed magnifies their error by 1 / fiber_damping.
SAMPLED_CURVE = 1e-6
SAMPLED_FIBER_SPEED_M_S = 2e-5

# OpenSim stops its search for equilibrium at 1e-8 of the muscle's strength.
FIBER_LENGTH_M = 1e-7

# The fixed step is the one intended difference. Over 0.4 s, against OpenSim at accuracy 1e-6.
TRAJECTORY_RMS_DEG = 0.25

# OpenSim finds the touches on wrap objects by iterations that stop early, and in rare poses lets a
# path jump. So nine in ten poses must be this close.
WRAPPED_LENGTH_M = 2e-4
WRAPPED_MOMENT_ARM_M = 3e-4

# For other people's models, over 0.2 s from the default pose, with all of each muscle's range.
REAL_MODEL_RMS_DEG, WRAPPED_MODEL_RMS_DEG = 0.5, 1.0
