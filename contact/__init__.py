"""Installed as _osimrl_data.contact."""
