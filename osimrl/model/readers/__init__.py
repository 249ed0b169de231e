"""One module for each family of OpenSim components, which it turns into plain descriptions."""
