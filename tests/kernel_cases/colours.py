import numpy as np

from tests.kernel_cases.operands import one_of, rarely
from tests.kernel_cases.table import Call, arrays, case, shapes


@case("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2")
def colours(draw, op):
    shape = (*draw(shapes(2 - rarely(draw), 3, min_size=1)), 3 + rarely(draw))
    images = draw(arrays("float32", shape, one_of(draw, 0, -1), 1))
    if "HSV" in op:
        return Call([images])
    amounts = (0.3, -0.9, 0) if op == "AdjustHue" else (0.3, 2.5, 0)
    return Call([images, np.float32(one_of(draw, *amounts))])
