import numpy
import pyopencl as cl
from pyopencl import algorithm, array, scan

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = numpy.random.default_rng(1).integers(0, 256, 3001).astype(numpy.int32)
sums = scan.InclusiveScanKernel(context, numpy.int32, "a+b", neutral="0")(array.to_device(queue, values))
assert (sums.get() == values.cumsum()).all()
sort = algorithm.RadixSort(context, "int *values", key_expr="values[i]", sort_arg_names=["values"])
(ordered,), _ = sort(array.to_device(queue, values), key_bits=8)
assert (ordered.get() == numpy.sort(values)).all()
print(array.sum(ordered).get())
