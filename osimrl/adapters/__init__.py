"""Thin views of a task's batch, for Gymnasium, PettingZoo and Stable-Baselines3."""
