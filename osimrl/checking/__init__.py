"""osimrl check: is a model sound, does it compile, and how close is it to OpenSim."""
