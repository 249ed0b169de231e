"""Learners, run folders, evaluation and transfer."""
