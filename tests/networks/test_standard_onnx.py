import numpy as np
import pytest
from onnx import TensorProto, helper, load_from_string

from facegan.io.onnx_session import open_session
from facegan.networks.standard_onnx import with_standard_operators


@pytest.mark.parametrize("sizes", [(1,), (7, 13), (139, 139, 40)])
def test_any_number_of_inverses_of_any_size_become_standard_operators(sizes):
    def values(prefix):
        shapes = enumerate(["batch", size, size] for size in sizes)
        return [helper.make_tensor_value_info(f"{prefix}{at}", TensorProto.FLOAT, shape) for at, shape in shapes]

    nodes = [helper.make_node("Inverse", [f"m{at}"], [f"i{at}"], domain="com.microsoft") for at in range(len(sizes))]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph(nodes, "g", values("m"), values("i")), opset_imports=opsets, ir_version=10
    )
    graph = with_standard_operators(model.SerializeToString())
    assert [opset.domain for opset in load_from_string(graph).opset_import] == [""]

    factors = [np.random.default_rng(size).normal(size=(2, size, size)) for size in sizes]
    matrices = {f"m{at}": (own @ own.mT + 0.3 * np.eye(own.shape[1])).astype("f4") for at, own in enumerate(factors)}
    for inverse, matrix in zip(open_session(graph).run(None, matrices), matrices.values(), strict=True):
        np.testing.assert_allclose(inverse, np.linalg.inv(matrix.astype(float)), atol=1e-3)
