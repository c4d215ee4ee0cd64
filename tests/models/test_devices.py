import pytest
import torch

from models import devices
from models.errors import DataError


@pytest.fixture
def unsupported_gpu(monkeypatch):
    def fail_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nDetails")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_kernel)
    devices._can_run_cuda_kernel.cache_clear()
    yield
    devices._can_run_cuda_kernel.cache_clear()


def test_unsupported_gpu_falls_back_to_cpu_with_one_message(unsupported_gpu, caplog):
    assert [devices.choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    (message,) = caplog.messages
    assert "only the CPU" in message and "no kernel image" in message
    with pytest.raises(DataError, match="pass --device cpu"):
        devices.choose_device("cuda")


def test_emulated_bfloat16_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not devices.has_native_bfloat16(torch.device("cuda"))


def test_deterministic_kernels_are_enabled_only_inside_the_block():
    with devices.use_deterministic_kernels(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
