"""Observations, rewards and resets, written once for a whole batch and for both back ends."""
