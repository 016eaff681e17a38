import pytest
from xgraph_support import NODE_TESTS, check_node_test


@pytest.mark.parametrize("name", NODE_TESTS)
def test_operator_passes_the_onnx_node_test(name):
    check_node_test(name)
