"""Installed as _osimrl_data.policies."""
