"""bfloat16 halves the time of an update where the processor has it, and is far slower elsewhere."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def network_dtype() -> torch.dtype:
    return torch.bfloat16 if HAS_BFLOAT16 else torch.float32


def network_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16)


def optimiser_precision() -> AbstractContextManager[Any]:
    """torch's Muon always casts to bfloat16, which makes training four times slower on AVX2."""
    return nullcontext() if HAS_BFLOAT16 else _KeepFloat32()


class _KeepFloat32(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return args[0].clone() if func is torch.Tensor.bfloat16 else func(*args, **(kwargs or {}))
