"""One ONNX Runtime session with a pool of its own, run from several threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
from onnx import parser

MODEL = """<ir_version: 8, opset_import: ["": 17]>
square (float[256, 256] x) => (float[256, 256] y) { product = MatMul(x, x) y = Relu(product) }"""

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 4
session = onnxruntime.InferenceSession(parser.parse_model(MODEL).SerializeToString(), options)
with ThreadPoolExecutor(4) as threads:
    print(list(threads.map(lambda n: session.run(None, {"x": np.full((256, 256), n, "f")})[0].max(), range(16))))
