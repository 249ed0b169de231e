"""The ground in side view, along the line that a walker follows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from osimrl.model.mesh import Mesh
from osimrl.model.outline import Array

_SPACING = 0.0025  # m; a riser becomes a slope this wide
_NEIGHBOURS = np.arange(-4, 4)  # pieces of the line that can be the nearest to a foot


@dataclass(frozen=True)
class Profile:
    x: Array  # increasing
    y: Array

    @staticmethod
    def of(mesh: Mesh, z: float = 0.0) -> Profile:
        """The top of a mesh, from its first point to its first gap. Empty if z misses it."""
        starts = mesh.triangles[..., :] - [0, 0, z + 1e-7]  # off any vertex that lies on the line
        ends = np.roll(starts, 1, axis=1)
        crossing = starts[..., 2] * ends[..., 2] < 0
        starts, ends = starts[crossing], ends[crossing]
        cuts = starts + (ends - starts) * (starts[:, 2] / (starts[:, 2] - ends[:, 2]))[:, None]
        if not len(cuts):
            return Profile(np.zeros(0), np.zeros(0))
        first, last = np.ceil(cuts[:, 0].min() / _SPACING), np.floor(cuts[:, 0].max() / _SPACING)
        x = (np.arange(first, last) + 0.5) * _SPACING
        y = np.full(len(x), -np.inf)
        for piece in cuts[:, :2].reshape(-1, 2, 2):
            places, heights = piece[np.argsort(piece[:, 0])].T
            span = slice(*np.searchsorted(x, places))
            y[span] = np.maximum(y[span], np.interp(x[span], places, heights))
        whole = slice(int(np.argmin([*np.isfinite(y), False])))
        x, y = x[whole], y[whole]
        bends = np.flatnonzero(np.r_[True, abs(np.diff(y, 2)) > 1e-9, True][: len(x)])
        return Profile(x[bends], y[bends])

    def height(self, x: Array | float) -> Array:
        return np.asarray(np.interp(x, self.x, self.y))

    def clearance(self, points: Array) -> Array:
        """The distance from points to the ground; negative under it."""
        x, y = points[..., :1], points[..., 1:2]
        pieces = np.clip(np.searchsorted(self.x, x) + _NEIGHBOURS, 0, len(self.x) - 2)
        dx, dy = np.diff(self.x)[pieces], np.diff(self.y)[pieces]
        along, above = x - self.x[pieces], y - self.y[pieces]
        share = np.clip((along * dx + above * dy) / (dx * dx + dy * dy), 0, 1)
        nearest = ((along - share * dx) ** 2 + (above - share * dy) ** 2).min(axis=-1)
        return np.asarray(np.sign(y - self.height(x))[..., 0] * np.sqrt(nearest))
