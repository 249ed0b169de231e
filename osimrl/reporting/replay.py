"""Packs an episode's scene for replay.js."""

import base64
import math
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from osimrl.model.outline import Array
from osimrl.reporting.recording import Recording
from osimrl.viewing.camera import LEVEL_COLOURS
from osimrl.viewing.figure import Part
from osimrl.viewing.scene import Scene

_UNIT = 1 / 8000  # numbers are 16-bit multiples of this, so they reach about 4 m
_MOST_FRAMES, _MOST_NUMBERS = 600, 700_000


def replay_data(recording: Recording, scene: Scene) -> dict[str, Any]:
    """Places are relative to each frame's middle, which keeps them small."""
    steps, first = (
        len(recording.time),
        scene.moments(recording.after.of([0]), recording.references[:1])[0],
    )
    numbers = first.transforms.size + sum(line.size + 7 for line in first.lines)
    every = math.ceil(steps / min(_MOST_FRAMES, _MOST_NUMBERS / numbers))
    rows = np.arange(0, steps, every)
    moments = scene.moments(recording.after.of(rows), recording.references[rows])
    middles = np.array([each.middle for each in moments])
    transforms = np.array([each.transforms for each in moments])
    transforms[..., 3] -= middles[:, None]
    # A path that wraps has more points at some times, so the others repeat their last.
    lengths = [
        max(map(len, lines)) for lines in zip(*(each.lines for each in moments), strict=True)
    ]
    points = [
        line[np.minimum(np.arange(length), len(line) - 1)] - each.middle
        for each in moments
        for line, length in zip(each.lines, lengths, strict=True)
    ]
    ends = middles[[middles[:, 0].argmin(), middles[:, 0].argmax()]]
    return {
        "unit": _UNIT,
        "times": recording.time[rows].round(4).tolist(),
        "middles": middles.round(4).tolist(),
        "view": scene.view._asdict(),
        "transformCount": transforms.shape[1],
        "transforms": _packed(transforms),
        "solids": list(map(_described, scene.parts)),
        "ghosts": list(map(_described, scene.ghosts)),
        "ground": [_described(each, packed=False) for each in scene.ground(*ends)],
        "lineLengths": lengths,
        "linePoints": _packed(np.vstack([np.empty((0, 3)), *points])),
        "levels": _packed(np.array([each.levels for each in moments])),
        "levelName": scene.level_name,
        "fullLevel": scene.full_level,
        "colours": [[x, to_hex(LEVEL_COLOURS(x))] for x in np.linspace(0, 1, 9).tolist()],
    }


def _described(part: Part, packed: bool = True) -> dict[str, Any]:
    vertices = (
        _packed(part.mesh.vertices) if packed else part.mesh.vertices.round(4).ravel().tolist()
    )
    return {
        "body": part.body,
        "colour": part.colour,
        "vertices": vertices,
        "faces": part.mesh.faces.ravel().tolist(),
    }


def _packed(values: Array) -> str:
    whole = np.clip(np.rint(values / _UNIT), -32767, 32767).astype("<i2")
    return base64.b64encode(whole.tobytes()).decode()
