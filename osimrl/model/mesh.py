"""Closed triangle meshes, the shapes of elastic-foundation contact."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    vertices: NDArray[np.float64]  # (n, 3), m
    faces: NDArray[np.int64]  # (m, 3), anticlockwise seen from outside

    @property
    def triangles(self) -> NDArray[np.float64]:
        return self.vertices[self.faces]

    @property
    def centroids(self) -> NDArray[np.float64]:
        return self.triangles.mean(axis=1)

    @property
    def area_vectors(self) -> NDArray[np.float64]:
        """Outward normals, each as long as its triangle's area."""
        first, second, third = self.triangles.transpose(1, 0, 2)
        return np.cross(second - first, third - first) / 2

    @property
    def areas(self) -> NDArray[np.float64]:
        return np.linalg.norm(self.area_vectors, axis=1)

    @property
    def centre(self) -> NDArray[np.float64]:
        return (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2

    @property
    def radius(self) -> float:
        """Of the ball about `centre` that holds the whole mesh."""
        return float(np.linalg.norm(self.vertices - self.centre, axis=1).max())

    def facing_outwards(self) -> "Mesh":
        """Turn each connected piece that is inside out. Stairs are often several loose boxes."""
        links = self.faces[:, :2].ravel(), self.faces[:, 1:].ravel()
        graph = scipy.sparse.coo_array(
            (np.ones(len(links[0])), links), shape=(len(self.vertices),) * 2
        )
        pieces = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][
            self.faces[:, 0]
        ]
        volumes = np.bincount(pieces, np.sum(self.centroids * self.area_vectors, axis=1))
        return Mesh(
            self.vertices, np.where(volumes[pieces, None] < 0, self.faces[:, ::-1], self.faces)
        )

    def save(self, path: Path) -> None:
        """Write a Wavefront .obj file."""
        with path.open("w", encoding="ascii", newline="\n") as file:
            np.savetxt(file, self.vertices, fmt="v %s %s %s")
            np.savetxt(file, self.faces + 1, fmt="f %d %d %d")
