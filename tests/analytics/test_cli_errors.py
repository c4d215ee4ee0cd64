"""The command reports an exhausted resource or a repeated option in one message."""

import sys

import pytest
import torch

from analytics import cli


def raise_cpu_allocation_error():
    torch.empty(2**60, dtype=torch.uint8)


def raise_gpu_allocation_error():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize(
    ("raise_error", "message"),
    [(raise_cpu_allocation_error, "not enough memory"), (raise_gpu_allocation_error, "--device cpu")],
)
def test_pytorch_allocation_failure_exits_with_remedy(monkeypatch, capsys, raise_error, message):
    monkeypatch.setattr(cli, "app", raise_error)
    with pytest.raises(SystemExit, match=str(cli.USER_ERROR_EXIT_STATUS)):
        cli.main()
    assert message in capsys.readouterr().err


def test_repeated_set_option_is_refused(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["analytics", "init", str(tmp_path), "--set", "seed=1", "--set", "seed=2"])
    with pytest.raises(SystemExit, match=str(cli.USER_ERROR_EXIT_STATUS)):
        cli.main()
    assert "--set seed is repeated" in capsys.readouterr().err
