"""Motion files, and the gait cycles that walkers imitate."""
