"""Which device runs the networks, and whether bfloat16 pays on it."""

import torch

from facegan.errors import InputError, require_one_of

PRECISIONS = ("auto", "float32", "bfloat16")


def choose_device(key: str, accelerator: str) -> torch.device:
    """`key` is the setting's name, for the error."""
    require_one_of(key, accelerator, ("auto", "cpu", "cuda"))
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise InputError(f"{key}=cuda, but torch finds no GPU")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


def use_mixed_precision(precision: str, device: torch.device) -> bool:
    """`auto` means bfloat16 only where it is native: emulated, it is several times slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
