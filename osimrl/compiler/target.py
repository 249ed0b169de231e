"""The processor that kernels are compiled for."""

import os
import re
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import numpy as np


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM lists them: "+avx2,-avx512f,..."

    @property
    def vector_bits(self) -> int:
        features = self.features.split(",")
        if "+avx512f" in features:
            return 512
        return 256 if "+avx2" in features else 128  # NEON and SSE

    def lanes(self, dtype: np.dtype) -> int:
        return self.vector_bits // (8 * dtype.itemsize)

    def machine(self) -> llvm.TargetMachine:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # The small code model reaches constants without loading their addresses. It relies on
        # `Kernel` placing code and constants side by side.
        # Code for Windows' own triple calls __chkstk, which LLVM's loader then cannot link.
        triple = "x86_64-unknown-none-elf" if "windows" in self.triple else self.triple
        return llvm.Target.from_triple(triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=2, reloc="pic", codemodel="small", jit=True
        )


@cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    if os.environ.get("OSIMRL_NO_AVX512"):  # to see what most laptops do
        features = re.sub(r"\+(?=avx512|avx10|evex512)", "-", features)
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
