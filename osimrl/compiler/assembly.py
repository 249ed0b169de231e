"""The lines of one LLVM function, and the vector idioms that they are made of."""

from collections.abc import Sequence
from itertools import zip_longest

from osimrl.compiler.flow import ROW_CHUNK, SPREAD


class Assembly:
    """A method that adds an instruction returns the name of its result."""

    def __init__(self, bits: int, lanes: int) -> None:
        self.bits, self.number = bits, "float" if bits == 32 else "double"
        self._set_width(lanes)
        self.lines: list[str] = []
        self.label = "entry"

    def _set_width(self, lanes: int) -> None:
        self.lanes, self.vector = lanes, self._vector_of(lanes)
        self.mask, self.integers = f"<{lanes} x i1>", f"<{lanes} x i32>"

    def _assign(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _start(self, label: str) -> None:
        self.label = label
        self.lines.append(f"{label}:")

    def _vector_of(self, size: int) -> str:
        return f"<{size} x {self.number}>"

    def _offset(self, kind: str, pointer: str, count: int | str) -> str:
        return self._assign(f"getelementptr {kind}, ptr {pointer}, i64 {count}")

    def _load(self, kind: str, pointer: str) -> str:
        return self._assign(f"load {kind}, ptr {pointer}, align {self.bits // 8}")

    def _store(self, name: str, pointer: str) -> None:
        self.lines.append(f"store {self.vector} {name}, ptr {pointer}, align {self.bits // 8}")

    def _store_where(self, mask: str, name: str, pointer: str) -> None:
        place = f"ptr align {self.bits // 8} {pointer}, {self.mask} {mask}"
        self.lines.append(f"call void @llvm.masked.store({self.vector} {name}, {place})")

    def _shuffle(self, left: str, right: str, size: int, picks: Sequence[int]) -> str:
        kind, mask = self._vector_of(size), ", ".join(f"i32 {pick}" for pick in picks)
        return self._assign(
            f"shufflevector {kind} {left}, {kind} {right}, <{len(picks)} x i32> <{mask}>"
        )

    def _splat(self, number: str, kind: str | None = None) -> str:
        kind = kind or self.number
        vector = f"<{self.lanes} x {kind}>"
        first = self._assign(f"insertelement {vector} poison, {kind} {number}, i32 0")
        return self._assign(
            f"shufflevector {vector} {first}, {vector} poison, {self.integers} zeroinitializer"
        )

    def _any(self, mask: str) -> str:
        return self._assign(f"call i1 @llvm.vector.reduce.or({self.mask} {mask})")

    def _transposed(self, pointers: list[str], first: int) -> list[str]:
        """Four columns of each lane's row. Short loads and shuffles beat gather instructions."""
        groups = range(0, max(self.lanes, ROW_CHUNK), ROW_CHUNK)
        width = ROW_CHUNK * len(groups)
        squares = []  # within each group of four lanes, these are the rows of a 4 x 4 matrix
        for member in range(ROW_CHUNK):
            starts = [pointers[(group + member) % self.lanes] for group in groups]
            size = ROW_CHUNK
            parts = [
                self._load(self._vector_of(size), self._offset(self.number, s, first))
                for s in starts
            ]
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [self._shuffle(left, right, size, range(2 * size)) for left, right in pairs]
                size *= 2
            squares += parts

        def mix(left: str, right: str, pattern: tuple[int, ...], keep: int) -> str:
            picks = [group + pick % 4 + pick // 4 * width for group in groups for pick in pattern]
            return self._shuffle(left, right, width, picks[:keep])

        columns = []
        for half in ((0, 4, 1, 5), (2, 6, 3, 7)):
            top, bottom = (mix(squares[k], squares[k + 1], half, width) for k in (0, 2))
            columns += [mix(top, bottom, each, self.lanes) for each in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return columns

    def _by_lane(self, vectors: list[str]) -> list[str]:
        """The transpose of a square of vectors, by interleaving its two halves again and again."""
        lanes, half = self.lanes, self.lanes // 2
        vectors = vectors + ["poison"] * (lanes - len(vectors))
        halves = [[start + k // 2 + k % 2 * lanes for k in range(lanes)] for start in (0, half)]
        for _ in range(lanes.bit_length() - 1):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [self._shuffle(*pair, lanes, picks) for pair in pairs for picks in halves]
        return vectors

    def _summed(self, vectors: list[str]) -> list[str]:
        """Vectors that hold the sum of each of these in turn. Each round halves both numbers."""
        for _ in range(SPREAD.bit_length() - 1):
            pairs, vectors = zip_longest(vectors[::2], vectors[1::2], fillvalue="poison"), []
            for pair in pairs:
                even, odd = (self._shuffle(*pair, SPREAD, range(k, 2 * SPREAD, 2)) for k in (0, 1))
                vectors.append(self._assign(f"fadd {self._vector_of(SPREAD)} {even}, {odd}"))
        return vectors
