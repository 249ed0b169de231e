"""Steps a batch of copies of a model, on compiled kernels or in OpenSim."""
