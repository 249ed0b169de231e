"""OpenSim's equations as scalar Python, to be traced. Knows neither LLVM nor OpenSim's objects."""
