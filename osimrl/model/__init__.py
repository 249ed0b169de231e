"""Loads .osim files through OpenSim and describes them as plain data."""
