"""Replays a function as a CUDA graph, since a step has too many short kernels for Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

Function = TypeVar("Function", bound=Callable[..., Any])


def replayed(function: Function, device: torch.device) -> Function:
    """Wrap a function so that, on a GPU, its second call is captured and later calls replay that.

    It must do the same work on tensors of the same shapes each time, and never read a tensor's
    value on the host. A change in an argument that is no tensor starts a new capture.
    """
    return cast(Function, _Replayed(function, device)) if device.type == "cuda" else function


def _copied(tree: Any) -> Any:
    return tree_map_only(Tensor, Tensor.clone, tree)


@dataclass
class _Capture:
    constants: list[Any]
    """The shape of each tensor among the arguments, and the value of each other one."""
    arguments: Any
    """The tensors that the graph reads. Each call copies its own into them."""
    graph: torch.cuda.CUDAGraph | None = None
    results: Any = None


class _Replayed:
    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._capture: _Capture | None = None

    def __call__(self, *arguments: Any) -> Any:
        leaves = tree_leaves(arguments)
        capture = self._capture
        constants = [leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        with torch.cuda.device(self._device):
            if capture is None or capture.constants != constants:
                self._capture = _Capture(constants, _copied(arguments))
                return self._warm_up(self._capture.arguments)
            for held, given in zip(tree_leaves(capture.arguments), leaves, strict=True):
                if isinstance(held, Tensor):
                    held.copy_(given, non_blocking=True)
            if capture.graph is None:
                capture.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(
                    capture.graph, stream=self._stream, capture_error_mode="thread_local"
                ):
                    capture.results = self._function(*capture.arguments)
            capture.graph.replay()
            return _copied(capture.results)

    def _warm_up(self, arguments: Any) -> Any:
        """Run once as usual, since torch cannot compile, tune or allocate during a capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            results = self._function(*arguments)
        torch.cuda.synchronize()
        return _copied(results)
