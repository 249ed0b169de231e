"""Installed as _osimrl_data.models."""
