"""Writes a traced graph as LLVM IR, with one simulation in each vector lane.

The function is `run(job, tables, scratch, calls, thread)`. `job` holds 64-bit words: how many
columns are done, how many there are, the number of shares, the columns in each, the addresses of
the input and the output arrays, and then the columns that were taken of each share, `APART` words
apart. A thread begins with its own share, whose arrays are still in its core's cache, and then
helps with the others. Thread 0 is the caller.

Waking a thread takes as long as several vectors of simulations, so one that finds nothing left
waits a moment awake. The caller waits until all is done, and returns whether it is. A helper waits
until `calls` shows that the next call has begun, when it will find the interpreter free.
"""

import struct
from itertools import islice

import numpy as np

from osimrl.compiler.assembly import Assembly
from osimrl.compiler.flow import ROW_CHUNK, SPREAD, Loop, Span
from osimrl.compiler.trace import Block, Graph, Scalar, Value
from osimrl.compiler.uses import count_uses, operands_within

# Nothing may be reordered, and NaN keeps its meaning. Products are fused into sums here and not by
# LLVM, whose choice differs between processors, so all with that instruction give the same bits.
_INSTRUCTIONS = {
    "add": "fadd nsz {vector} {0}, {1}",
    "sub": "fsub nsz {vector} {0}, {1}",
    "mul": "fmul nsz {vector} {0}, {1}",
    "div": "fdiv nsz {vector} {0}, {1}",
    "neg": "fneg nsz {vector} {0}",
    "abs": "call {vector} @llvm.fabs({vector} {0})",
    "sqrt": "call {vector} @llvm.sqrt({vector} {0})",
    "floor": "call {vector} @llvm.floor({vector} {0})",
    "less": "fcmp olt {vector} {0}, {1}",
    "and": "and {mask} {0}, {1}",
    "or": "or {mask} {0}, {1}",
    "not": "xor {mask} {0}, splat (i1 true)",
    "select": "select {mask} {0}, {vector} {1}, {vector} {2}",
}
APART = 16  # words, so that no two threads count in one cache line
_MOST_LOOKS = 200_000  # about 0.1 ms
_TRUTHS = {"less", "and", "or", "not"}


def emit(graph: Graph, lanes: int) -> str:
    return _Emitter(graph, lanes).function()


class _Emitter(Assembly):
    def __init__(self, graph: Graph, lanes: int) -> None:
        super().__init__(8 * graph.dtype.itemsize, lanes)
        self.graph = graph
        self.one_lane = False  # whether the vector is spread over the rows of a single lane
        self.uses = count_uses(graph)
        self.names: dict[int, str] = {}
        self.results: dict[int, list[str]] = {}  # of loops and branches
        self.counters: dict[int, str] = {}  # loop counters as scalar integers
        self.rows: dict[int, list[str]] = {}  # pointers to a table's row, one per lane or one
        self.chunks: dict[tuple[int, int], list[str]] = {}

    def function(self) -> str:
        # Without a realigned stack, most spilled vectors would straddle two cache lines.
        options = '"frame-pointer"="all" "stackrealign" nounwind'
        width = f'{options} "min-legal-vector-width"="{self.lanes * self.bits}"'
        lane_numbers = ", ".join(f"i32 {lane}" for lane in range(self.lanes))
        arrays = len(self.graph.input_rows) + len(self.graph.output_rows)
        buffers = "ptr noalias %tables, ptr noalias %scratch, ptr %calls"
        self.lines += [
            f"define i32 @run(ptr %job, {buffers}, i64 %thread) {width} {{",
            "entry:",
            "%count = getelementptr i64, ptr %job, i64 1",
            "%sharing = getelementptr i64, ptr %job, i64 2",
            "%shares = load i64, ptr %sharing",
            "%sizing = getelementptr i64, ptr %job, i64 3",
            "%size = load i64, ptr %sizing",
            "%arrays = getelementptr i64, ptr %job, i64 4",
            f"%tallies = getelementptr i64, ptr %arrays, i64 {arrays}",
            "%helps = icmp ne i64 %thread, 0",
            "%caller = select i1 %helps, i64 0, i64 1",
            "%call = atomicrmw add ptr %calls, i64 %caller monotonic",
            "br label %share",
            "share:",
            "%emptied = phi i64 [0, %entry], [%emptied.next, %empty]",
            "%turn = add i64 %thread, %emptied",
            "%number = urem i64 %turn, %shares",
            "%first = mul i64 %number, %size",
            f"%tally = getelementptr [{APART} x i64], ptr %tallies, i64 %number",
            "br label %take",
            "take:",
            "%stride = load volatile i64, ptr %count",  # or every address is computed up front
            f"%taken = atomicrmw add ptr %tally, i64 {self.lanes} monotonic",
            "%column = add i64 %first, %taken",
            "%left = sub i64 %stride, %column",
            "%spare = sub i64 %size, %taken",
            "%available = call i64 @llvm.smin(i64 %left, i64 %spare)",
            "%more = icmp sgt i64 %available, 0",
            "br i1 %more, label %group, label %empty",
            "empty:",
            "%emptied.next = add i64 %emptied, 1",
            "%others = icmp slt i64 %emptied.next, %shares",
            "br i1 %others, label %share, label %wait",
            "wait:",
            "%looks = phi i32 [0, %empty], [%looks.next, %wait]",
            "%looks.next = add i32 %looks, 1",
            "%finished = load atomic i64, ptr %job acquire, align 8",
            "%all = icmp sge i64 %finished, %stride",
            f"%weary = icmp eq i32 %looks, {_MOST_LOOKS}",
            "%latest = load atomic i64, ptr %calls monotonic, align 8",
            "%moved = icmp ne i64 %latest, %call",
            "%awaited = select i1 %helps, i1 %moved, i1 %all",
            "%leave = or i1 %awaited, %weary",
            "br i1 %leave, label %exit, label %wait",
            "exit:",
            "%answer = zext i1 %all to i32",
            "ret i32 %answer",
        ]
        self._start("group")
        used = self._assign(f"call i64 @llvm.smin(i64 %left, i64 {self.lanes})")
        used = self._splat(self._assign(f"trunc i64 {used} to i32"), "i32")
        self.lines.append(f"%used = icmp slt {self.integers} <{lane_numbers}>, {used}")
        self._block(self.graph.body)
        results = map(self._name, self.graph.body.results)
        for output, rows in enumerate(self.graph.output_rows):
            write = self._write_lanes if self.graph.by_simulation[output] else self._write_rows
            write(len(self.graph.input_rows) + output, list(islice(results, rows)))
        self._assign(f"atomicrmw add ptr %job, i64 {self.lanes} release")
        self.lines += ["br label %take", "}"]
        return "\n".join(self.lines)

    def _write_rows(self, array: int, rows: list[str]) -> None:
        for row, name in enumerate(rows):
            self._store_where("%used", name, self._element(array, row))

    def _write_lanes(self, array: int, rows: list[str]) -> None:
        own = self._assign(f"mul i64 %column, {len(rows)}")
        start, lanes = self._offset(self.number, self._array(array), own), self.lanes
        for first in range(0, len(rows), lanes):
            present = ", ".join(f"i1 {int(first + k < len(rows))}" for k in range(lanes))
            for lane, name in enumerate(self._by_lane(rows[first : first + lanes])):
                used = self._assign(f"icmp sgt i64 %left, {lane}")
                kept = f"select i1 {used}, {self.mask} <{present}>, {self.mask} zeroinitializer"
                place = self._offset(self.number, start, lane * len(rows) + first)
                self._store_where(self._assign(kept), name, place)

    def _block(self, block: Block) -> None:
        outer_chunks = dict(self.chunks)
        operations = [value for value in block.operations if value.id in self.uses]
        lone_products = {v.id for v in operations if v.op == "mul" and self.uses[v.id] == 1}
        for value in operations:
            if value.op in ("add", "sub") and (fused := self._fused(value, lone_products)):
                self.names[value.id] = fused
            elif template := _INSTRUCTIONS.get(value.op):
                operands = map(self._name, value.args)
                text = template.format(*operands, vector=self.vector, mask=self.mask)
                self.names[value.id] = self._assign(text)
            else:
                self.names[value.id] = getattr(self, f"_op_{value.op}")(value, *value.args)
        self.chunks = outer_chunks

    def _fused(self, total: Value, products: set[int]) -> str | None:
        """A sum or difference as one multiply-add, if a term is one of these products."""
        terms = []
        for term, negative in zip(total.args, (False, total.op == "sub"), strict=True):
            while isinstance(term, Value) and term.op == "neg" and self.uses[term.id] == 1:
                term, negative = term.args[0], not negative
            terms.append((term, negative))
        for (product, negative), rest in (terms, terms[::-1]):
            if isinstance(product, Value) and product.id in products:
                parts = (product.args[0], negative), (product.args[1], False), rest
                operands = ", ".join(f"{self.vector} {self._signed(*part)}" for part in parts)
                return self._assign(f"call nsz {self.vector} @llvm.fmuladd({operands})")
        return None

    def _signed(self, value: Scalar, negative: bool) -> str:
        name = self._name(value)
        return self._assign(f"fneg nsz {self.vector} {name}") if negative else name

    def _op_input(self, value: Value) -> str:
        """A lane beyond the batch copies the first, and so takes no branch of its own."""
        address = self._element(*value.detail)
        first = self._splat(self._load(self.number, address))
        place = f"ptr align {self.bits // 8} {address}, {self.mask} %used"
        return self._assign(f"call {self.vector} @llvm.masked.load({place}, {self.vector} {first})")

    def _op_exp2(self, _: Value, whole: Value) -> str:
        """Two to a whole power, written straight into the exponent bits."""
        layout, wide = np.finfo(self.graph.dtype), f"<{self.lanes} x i{self.bits}>"
        power = self._assign(f"fptosi {self.vector} {self._name(whole)} to {wide}")
        power = self._assign(f"freeze {wide} {power}")
        biased = self._assign(f"add {wide} {power}, splat (i{self.bits} {layout.maxexp - 1})")
        shifted = self._assign(f"shl {wide} {biased}, splat (i{self.bits} {layout.nmant})")
        return self._assign(f"bitcast {wide} {shifted} to {self.vector}")

    def _op_exponent(self, _: Value, positive: Value) -> str:
        """The whole part of the logarithm to base two, read from the exponent bits."""
        layout, wide = np.finfo(self.graph.dtype), f"<{self.lanes} x i{self.bits}>"
        bits = self._assign(f"bitcast {self.vector} {self._name(positive)} to {wide}")
        biased = self._assign(f"lshr {wide} {bits}, splat (i{self.bits} {layout.nmant})")
        power = self._assign(f"sub {wide} {biased}, splat (i{self.bits} {layout.maxexp - 1})")
        return self._assign(f"sitofp {wide} {power} to {self.vector}")

    def _op_variable(self, _: Value, marked: Scalar) -> str:
        return self._name(marked)

    def _op_loop(self, value: Value, count: Scalar, *initial: Scalar) -> str:
        loop: Loop = value.detail
        before, tag = self.label, f"loop{value.id}"
        end = None if isinstance(count, Value) else str(int(count))
        if end is None and loop.overruns:
            counts = f"{self.vector} {self._name(count)}"
            most = self._assign(f"call nnan {self.number} @llvm.vector.reduce.fmax({counts})")
            end = self._assign(f"fptosi {self.number} {most} to i64")
        self.lines.append(f"br label %{tag}")
        self._start(tag)
        counter = f"%{tag}.counter"
        self.counters[loop.counter.id] = counter
        self.lines.append(f"{counter} = phi i64 [0, %{before}], [{counter}.next, %{tag}.again]")
        first_phi = len(self.lines)
        for carried in loop.carried:
            self.names[carried.id] = self._assign("phi")  # completed once the body has names
        as_number = self._assign(f"sitofp i64 {counter} to {self.number}")
        self.names[loop.counter.id] = splat = self._splat(as_number)
        if end is None:
            more = self._any(self._assign(f"fcmp olt {self.vector} {splat}, {self._name(count)}"))
        else:
            more = self._assign(f"icmp slt i64 {counter}, {end}")
        self.lines.append(f"br i1 {more}, label %{tag}.body, label %{tag}.done")
        self._start(f"{tag}.body")
        self._block(loop.body)
        self.lines += [f"br label %{tag}.again", f"{tag}.again:"]
        self.lines += [f"{counter}.next = add nuw nsw i64 {counter}, 1", f"br label %{tag}"]
        for line, (old, new) in enumerate(zip(initial, loop.body.results, strict=True)):
            sources = f"[{self._name(old)}, %{before}], [{self._name(new)}, %{tag}.again]"
            self.lines[first_phi + line] += f" {self.vector} {sources}"
        self._start(f"{tag}.done")
        self.results[value.id] = [self._name(carried) for carried in loop.carried]
        return tag

    def _op_when(self, value: Value, condition: Value, *fallback: Scalar) -> str:
        before, tag = self.label, f"when{value.id}"
        taken = self._any(self._name(condition))
        self.lines.append(f"br i1 {taken}, label %{tag}, label %{tag}.done")
        self._start(tag)
        self._block(value.detail)
        inside = self.label
        self.lines.append(f"br label %{tag}.done")
        self._start(f"{tag}.done")
        self.results[value.id] = [
            self._assign(
                f"phi {self.vector} [{self._name(old)}, %{before}], [{self._name(new)}, %{inside}]"
            )
            for old, new in zip(fallback, value.detail.results, strict=True)
        ]
        return tag

    def _op_by_lane(self, value: Value, condition: Value, *fallback: Scalar) -> str:
        before, tag, lanes = self.label, f"lanes{value.id}", self.lanes
        chosen = self._assign(f"and {self.mask} {self._name(condition)}, %used")
        chosen, bits = self._assign(f"bitcast {self.mask} {chosen} to i{lanes}"), f"i{lanes}"
        self.lines.append(f"br label %{tag}")
        self._start(tag)
        left = self._assign(f"phi {bits} [{chosen}, %{before}], [%{tag}.rest, %{tag}.again]")
        self.results[value.id] = totals = [
            self._assign(
                f"phi {self.vector} [{self._name(old)}, %{before}], [%{tag}.{k}, %{tag}.again]"
            )
            for k, old in enumerate(fallback)
        ]
        more = self._assign(f"icmp ne {bits} {left}, 0")
        self.lines.append(f"br i1 {more}, label %{tag}.body, label %{tag}.done")
        self._start(f"{tag}.body")
        lane = self._assign(f"call {bits} @llvm.cttz({bits} {left}, i1 true)")
        sums = self._summed(self._spread_block(value.detail, f"{bits} {lane}"))
        self.lines += [f"br label %{tag}.again", f"{tag}.again:"]
        own = self._assign(f"shl {bits} 1, {lane}")
        self.lines.append(f"%{tag}.rest = xor {bits} {left}, {own}")
        own = self._assign(f"bitcast {bits} {own} to {self.mask}")
        for k, old in enumerate(totals):
            new = self._shuffle(sums[k // SPREAD], "poison", SPREAD, [k % SPREAD] * lanes)
            choices = f"{self.vector} {new}, {self.vector} {old}"
            self.lines.append(f"%{tag}.{k} = select {self.mask} {own}, {choices}")
        self.lines.append(f"br label %{tag}")
        self._start(f"{tag}.done")
        return tag

    def _spread_block(self, block: Block, lane: str) -> list[str]:
        """Each value from outside the block is that of one lane, all over the vector."""
        names, lanes = self.names, self.lanes
        outer = {v.id: v for v in operands_within(block) if isinstance(v, Value) and v.id in names}
        self._set_width(SPREAD)
        self.names, self.one_lane = {}, True
        for each in outer.values():
            kind = "i1" if each.op in _TRUTHS else self.number
            own = self._assign(f"extractelement <{lanes} x {kind}> {names[each.id]}, {lane}")
            self.names[each.id] = self._splat(own, kind)
        self._block(block)
        results = [self._name(each) for each in block.results]
        self._set_width(lanes)
        self.names, self.one_lane = names, False
        return results

    def _op_spread(self, value: Value, row: Value) -> str:
        return self._load(
            self.vector, self._offset(self.number, self.rows[row.id][0], value.detail)
        )

    def _op_result(self, value: Value, operation: Value) -> str:
        return str(self.results[operation.id][value.detail])

    def _op_row(self, value: Value, row: Scalar) -> str:
        span: Span = value.detail
        if isinstance(row, Value) and row.id in self.counters:
            self.rows[value.id] = [self._row_pointer("%tables", self.number, span, row)]
            return "row"
        # Clamping keeps even a NaN row number inside the table.
        ints = self.integers
        index = self._assign(f"fptosi {self.vector} {self._name(row)} to {ints}")
        index = self._assign(f"freeze {ints} {index}")
        for bound, limit in (("smax", 0), ("smin", span.rows - 1)):
            index = self._assign(
                f"call {ints} @llvm.{bound}({ints} {index}, {ints} splat (i32 {limit}))"
            )
        index = self._assign(f"mul nuw {ints} {index}, splat (i32 {span.width})")
        table = self._offset(self.number, "%tables", span.start)
        self.rows[value.id] = []
        for lane in range(1 if self.one_lane else self.lanes):
            offset = self._assign(f"extractelement {ints} {index}, i32 {lane}")
            offset = self._assign(f"zext i32 {offset} to i64")
            self.rows[value.id].append(self._offset(self.number, table, offset))
        return "row"

    def _op_column(self, value: Value, row: Value) -> str:
        pointers = self.rows[row.id]
        if len(pointers) == 1:
            address = self._offset(self.number, pointers[0], value.detail)
            return self._splat(self._load(self.number, address))
        chunk, within = divmod(value.detail, ROW_CHUNK)
        if (row.id, chunk) not in self.chunks:
            self.chunks[row.id, chunk] = self._transposed(pointers, chunk * ROW_CHUNK)
        return str(self.chunks[row.id, chunk][within])

    def _op_stash(self, value: Value, counter: Value, *fields: Scalar) -> str:
        row = self._row_pointer("%scratch", self.vector, value.detail, counter)
        for column, field in enumerate(fields):
            self._store(self._name(field), self._offset(self.vector, row, column))
        return self._name(0.0)

    def _op_recall(self, value: Value, counter: Value, _: Value) -> str:
        span, column = value.detail
        row = self._row_pointer("%scratch", self.vector, span, counter)
        return self._load(self.vector, self._offset(self.vector, row, column))

    def _row_pointer(self, buffer: str, kind: str, span: Span, counter: Value) -> str:
        row = self.counters[counter.id]
        row = self._assign(f"call i64 @llvm.umin(i64 {row}, i64 {span.rows - 1})")
        offset = self._assign(f"mul nuw i64 {row}, {span.width}")
        return self._offset(kind, self._offset(kind, buffer, span.start), offset)

    def _array(self, number: int) -> str:
        return self._assign(f"load ptr, ptr {self._offset('ptr', '%arrays', number)}")

    def _element(self, array: int, row: int) -> str:
        before = self._assign(f"mul i64 %stride, {row}")
        start = self._offset(self.number, self._array(array), before)
        return self._offset(self.number, start, "%column")

    def _name(self, value: Scalar) -> str:
        if isinstance(value, Value):
            return self.names[value.id]
        # LLVM spells every constant as the bits of a double that the type can hold exactly.
        bits = struct.pack(">d", float(self.graph.dtype.type(value))).hex()
        return f"splat ({self.number} 0x{bits})"
