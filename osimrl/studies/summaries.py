"""The text of a study's results."""

from collections.abc import Sequence

import numpy as np


def table(*rows: Sequence[str]) -> list[str]:
    """Markdown lines, after a blank one. The first row is the header."""
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return ["", header, "|---" * len(rows[0]) + "|", *body]


def spread(by_seed: Sequence[float], digits: int = 2) -> str:
    """The mean and the sample standard deviation."""
    deviation = f" ± {np.std(by_seed, ddof=1):.{digits}f}" if len(by_seed) > 1 else ""
    return f"{np.mean(by_seed):.{digits}f}{deviation}"
