"""Installed as _osimrl_data.motions."""
