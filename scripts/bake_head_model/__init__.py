"""Bakes facegan/facemodel/assets/head.safetensors from Anny."""
