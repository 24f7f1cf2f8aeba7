"""python -m scripts.compile_graphs, which is `make graphs`

Writes each shipped model's ONNX graphs beside its weights, unless they are current. Run it after changing the weights,
or any code that the generator runs.
"""

from facegan.inference.compiled_engine import compiled_key, shipped_graphs_file
from facegan.inference.compiled_model import CompiledModel
from facegan.inference.compiler import compile_checkpoint
from facegan.networks.weights_file import SHIPPED, weights_file


def main() -> None:
    for name in SHIPPED:
        path, key = shipped_graphs_file(name), compiled_key(weights_file(name))
        if not path.is_file() or CompiledModel.load(path).key != key:
            compile_checkpoint(weights_file(name), key).save(path)
        print(f"{path}: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
