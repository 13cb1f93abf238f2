import numpy as np

from tests.kernel_cases.operands import flags, one_of
from tests.kernel_cases.table import Call, arrays, case, shapes


@case("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient")
@case("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsGradient")
def fake_quant(draw, op):
    shape = draw(shapes(max_rank=2))
    inputs = [draw(arrays("float32", shape)) for _ in range(1 + op.endswith("Gradient"))]
    low, high = one_of(draw, (-1.0, 2.5), (-3.0, 3.0), (0.5, 3.0), (-2.0, -1.0), (0.0, 0.0))
    attrs = {"num_bits": one_of(draw, 8, 3, 17), **flags(draw, "narrow_range")}
    if "Args" in op:
        return Call(inputs, {"min": low, "max": high, **attrs})
    return Call([*inputs, *np.float32([low, high])], attrs)
