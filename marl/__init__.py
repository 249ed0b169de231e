"""Installed as _osimrl_data.marl."""
