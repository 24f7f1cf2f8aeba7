"""One photo in, a 3D face out. Nothing heavy is imported here, so start-up stays quick."""
