import pytest
from support import run
from xgraph_support import LISTED_NODE_TESTS, NODE_DATA, NODE_TESTS, XGRAPH, check_node_test, node_test_inputs


@pytest.mark.parametrize("name", LISTED_NODE_TESTS)
def test_operator_passes_the_onnx_node_test(name):
    assert len(NODE_TESTS) >= 550
    if name not in NODE_TESTS:
        pytest.skip("this release of ONNX has no test of that name")
    check_node_test(name)


@pytest.mark.full
@pytest.mark.parametrize("suite", ["node", "pytorch-converted", "pytorch-operator", "simple"])
def test_every_other_onnx_test_passes_or_is_refused_in_one_line(suite):
    models = sorted((NODE_DATA.parent / suite).glob("*/model.onnx"))
    assert models
    for model in models:
        name = f"../{suite}/{model.parent.name}"
        done = run([XGRAPH, "run", model, *(f"--input={key}={file}" for key, file in node_test_inputs(name).items())])
        if done.returncode:
            assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "supported" in done.stderr, done.stderr
        else:
            check_node_test(name)
