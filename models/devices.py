"""Device selection, CUDA graphs and thread counts for PyTorch."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from models.errors import DataError

logger = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU that PyTorch can use, and the CPU elsewhere."""
    if name not in ("auto", "cpu", "cuda"):
        raise DataError(f"There is no device {name!r}; pass --device auto, cpu or cuda.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available() and _can_run_cuda_kernel():
        return torch.device("cuda")
    if name == "cuda":
        raise DataError("PyTorch finds no CUDA GPU that it can use on this computer; pass --device cpu.")
    return torch.device("cpu")


@cache
def _can_run_cuda_kernel() -> bool:
    """`torch.cuda.is_available` is also true for a GPU whose architecture this PyTorch has no kernels for."""
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        logger.warning(
            "PyTorch cannot use this computer's GPU, so only the CPU is available: %s", str(error).splitlines()[0]
        )
        return False
    return True


def has_native_bfloat16(device: torch.device) -> bool:
    """Return whether `device` is a GPU with bfloat16 arithmetic in hardware. Emulation is slower than float32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def use_deterministic_kernels(device: torch.device) -> Iterator[None]:
    """On a GPU, select kernels that give identical results at every run. A CUDA graph must be captured inside.

    By default, the gradients of convolutions and of fused attention are summed in a varying order.
    """
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def wrap_in_cuda_graph(step: Callable[[], object], device: torch.device, warmup_steps: int = 3) -> Callable[[], None]:
    """Return a function that runs `step` once per call. On a GPU it replays a CUDA graph after `warmup_steps`.

    A small step spends most of its time launching kernels, and a graph launches them all at once.
    `step` must read and write the same tensors at every call, and never wait for the device.
    """
    graph: torch.cuda.CUDAGraph | None = None
    call_count = 0
    stream = torch.cuda.Stream() if device.type == "cuda" else None

    # Backward passes run on this thread. Autograd's own thread has no CUDA context until it launches a kernel,
    # and cuBLAS warns if it is the first to need one.
    def run_on_calling_thread() -> None:
        with torch.autograd.set_multithreading_enabled(False):
            step()

    def run_step() -> None:
        nonlocal graph, call_count
        call_count += 1
        if stream is None:
            step()
        elif call_count <= warmup_steps:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                run_on_calling_thread()
            torch.cuda.current_stream().wait_stream(stream)
        else:
            if graph is None:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=stream):  # records the step without running it
                    run_on_calling_thread()
            graph.replay()

    return run_step


@contextmanager
def use_single_thread() -> Iterator[int]:
    """Limit PyTorch to one thread within the block, and yield the previous thread count.

    Small tensors gain nothing from more threads, which spin and stall when the cores are busy.
    """
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield thread_count
    finally:
        torch.set_num_threads(thread_count)
