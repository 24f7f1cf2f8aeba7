"""Which device runs the networks, and whether bfloat16 pays on it."""

import re

import torch

from facegan.errors import InputError, require_one_of

PRECISIONS = ("auto", "float32", "bfloat16")


def choose_device(key: str, accelerator: str) -> torch.device:
    """`key` is the setting's name, for the error."""
    name = str(accelerator)
    if not re.fullmatch(r"cuda:\d+", name):
        require_one_of(key, name, ("auto", "cpu", "cuda"))
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"{key}={name}, but torch finds no {'such ' if device.index else ''}GPU")
    return device


def use_mixed_precision(precision: str, device: torch.device) -> bool:
    """`auto` means bfloat16 only where it is native: emulated, it is several times slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
