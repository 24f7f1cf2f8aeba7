"""The shipped model, installed as `facegan.checkpoints`."""
