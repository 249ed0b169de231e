"""The kinds of ground that an environment file can ask for."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from osimrl import terrain
from osimrl.errors import InputError
from osimrl.model.mesh import Mesh
from osimrl.model.mesh_formats import MAX_TRIANGLES
from osimrl.settings import NonNegative, Positive, Settings, Span

TRACK_WIDTH, TRACK_SPACING = 6.0, 7.0  # m

Seed = Annotated[int, Field(ge=0)]


class Level(Settings):
    kind: Literal["level"]
    length: Positive = 40.0  # m

    def mesh(self) -> Mesh:
        return terrain.level(self.length)


class Ramp(Settings):
    kind: Literal["ramp"]
    slope_deg: float = 7.5  # downhill if negative
    length: Positive = 40.0

    def mesh(self) -> Mesh:
        return terrain.ramp(self.slope_deg, self.length)


class Stairs(Settings):
    kind: Literal["stairs"]
    rise: float = 0.17  # m; downstairs if negative
    run: Positive = 0.30
    count: Annotated[int, Field(ge=1, le=terrain.MAX_STAIRS)] = 24

    def mesh(self) -> Mesh:
        return terrain.stairs(self.rise, self.run, self.count)

    @property
    def length(self) -> float:
        return self.count * self.run


class Uneven(Settings):
    kind: Literal["uneven"]
    height: NonNegative = 0.05  # m from the lowest hollow to the highest bump
    length: Positive = 40.0
    seed: Seed = 0

    def mesh(self) -> Mesh:
        return terrain.uneven(self.height, self.length, self.seed)


class OwnMesh(Settings):
    kind: Literal["mesh"]
    file: str


class Flat(Settings):
    kind: Literal["level"]
    length: Span

    def rows(self, start: terrain.Row, random: np.random.Generator) -> list[terrain.Row]:
        return [terrain.Row(start.x + _length(self.length, random), start.y)]


class Slope(Settings):
    kind: Literal["ramp"]
    slope_deg: Span
    length: Span

    def rows(self, start: terrain.Row, random: np.random.Generator) -> list[terrain.Row]:
        length, degrees = _length(self.length, random), _draw(self.slope_deg, random)
        terrain.ramp(degrees, length)  # refuses what is out of bounds
        return [terrain.Row(start.x + length, start.y + length * math.tan(math.radians(degrees)))]


class Flight(Settings):
    kind: Literal["stairs"]
    rise: Span
    run: Span = (0.30, 0.30)
    count: Span

    def rows(self, start: terrain.Row, random: np.random.Generator) -> list[terrain.Row]:
        rise, run = _draw(self.rise, random), _draw(self.run, random)
        count = int(random.integers(min(self.count), max(self.count), endpoint=True))  # type: ignore[call-overload]
        flight = terrain.stair_rows(start, rise, run, count)
        return [*flight, terrain.Row(flight[-1].x + run, flight[-1].y)]


class Rough(Settings):
    kind: Literal["uneven"]
    height: Span
    length: Span

    def rows(self, start: terrain.Row, random: np.random.Generator) -> list[terrain.Row]:
        height, length = _draw(self.height, random), _length(self.length, random)
        return terrain.rough_rows(start, height, length, random)


Section = Annotated[Flat | Slope | Flight | Rough, Field(discriminator="kind")]


class Course(Settings):
    """Tracks that lie side by side in one mesh. Each has the same sections, drawn anew."""

    kind: Literal["course"]
    sections: Annotated[list[Section], Field(min_length=1, max_length=50)]
    tracks: Annotated[int, Field(ge=1, le=256)] = 32
    seed: Seed = 0

    @property
    def middles(self) -> list[float]:
        """The z of each track. They alternate about the first, since float32 is finest near 0."""
        return [TRACK_SPACING * ((k + 1) // 2) * (-1) ** k for k in range(self.tracks)]

    def mesh(self) -> Mesh:
        tracks: list[Mesh] = []
        for number, middle in enumerate(self.middles):
            random, rows = np.random.default_rng([self.seed, number]), [terrain.Row(0.0, 0.0)]
            for section in self.sections:
                rows += [row for row in section.rows(rows[-1], random) if row != rows[-1]]
                if rows[-1].x > terrain.MAX_LENGTH:
                    raise InputError(f"a track is over the limit of {terrain.MAX_LENGTH:g} m long")
            tracks.append(terrain.solid([terrain.Row(-2.0, 0.0), *rows], middle, TRACK_WIDTH))
            if sum(len(each.faces) for each in tracks) > MAX_TRIANGLES:
                raise InputError(
                    f"the course has more than the limit of {MAX_TRIANGLES:,} triangles. "
                    "Ask for fewer tracks, or for fewer stairs and less uneven ground."
                )
        return terrain.side_by_side(tracks)


Ground = Annotated[Level | Ramp | Stairs | Uneven | Course | OwnMesh, Field(discriminator="kind")]


def _draw(span: tuple[float, float], random: np.random.Generator) -> float:
    return float(random.uniform(min(span), max(span)))


def _length(span: tuple[float, float], random: np.random.Generator) -> float:
    length = _draw(span, random)
    terrain.level(length)  # refuses what is out of bounds
    return length
