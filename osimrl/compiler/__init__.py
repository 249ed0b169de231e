"""Turns scalar Python into vector machine code, one simulation per lane. Knows no biomechanics."""
