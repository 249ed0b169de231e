"""What is made from a policy's episode: a report, and files for OpenSim and for devices."""
