"""bfloat16 halves the time of an update where the processor has it, and is far slower elsewhere."""

import torch

HAS_BFLOAT16 = (
    bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    and torch.backends.cpu.get_cpu_capability() == "AVX512"  # or the user has turned it off
)


def network_dtype() -> torch.dtype:
    return torch.bfloat16 if HAS_BFLOAT16 else torch.float32
