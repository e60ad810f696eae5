"""What the processor that numba compiles for can do."""

from __future__ import annotations

from numba.core.registry import cpu_target

_TRIPLE, _, _FEATURE_LIST = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _FEATURE_LIST.split(",")

HAS_HALF_FLOATS = "+f16c" in _FEATURES or _TRIPLE.startswith(("aarch64", "arm64"))
"""Whether it has instructions that turn float16 into float32 and back."""
HAS_PAIR_PRODUCTS = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
"""Whether it adds two products of int16 to a sum as quickly as one product of floats."""
SUM_BYTES = 1024 if "+avx512bw" in _FEATURES else 384
"""How much a kernel may keep in registers as running sums, with room left for its inputs."""
