"""Installed as _osimrl_data.envs."""
