"""Which device runs the networks, and the settings that suit it."""

import ctypes
import platform
import re

import torch
from torch.backends import python_native

from facegan.errors import InputError, require_one_of

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def choose_device(key: str, accelerator: str) -> torch.device:
    """The device that `accelerator` names: auto, cpu, cuda or cuda:N. `key` is the setting's name, for errors."""
    avoid_triton_products()
    name = str(accelerator)
    if not re.fullmatch(r"cuda:\d+", name):
        require_one_of(key, name, ("auto", "cpu", "cuda"))
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"{key}={name}, but torch finds no {'such ' if device.index else ''}GPU")
    return device


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether mixed precision pays on `device`: emulated, bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def avoid_triton_products() -> None:
    """Keeps `bmm` on cuBLAS. torch sends outer products to Triton, which fails without a C compiler."""
    python_native.disable_operations("bmm")  # type: ignore[attr-defined]


def keep_freed_memory() -> None:
    """For the rest of the process. glibc hands large blocks back at once, and the next step faults every page in."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
