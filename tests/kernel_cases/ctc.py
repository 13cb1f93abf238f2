import numpy as np

from tests.kernel_cases.operands import flags, one_of, rarely
from tests.kernel_cases.table import Call, arrays, case, shapes


@case("CTCLoss CTCGreedyDecoder")
def ctc(draw, op):
    time, batch = 6, draw(shapes(1, 1, 1, 3))[0]
    # TensorFlow's loss has only single precision, even in float64.
    logits = draw(arrays("float32", (time, batch, 4)))
    lengths = draw(arrays("int32", batch, one_of(draw, 4, 0), time + rarely(draw)))
    if op == "CTCGreedyDecoder":
        attrs = {"blank_index": one_of(draw, -1, 0, 2), **flags(draw, "merge_repeated")}
        return Call([logits, lengths], attrs)
    counts = draw(arrays("int32", batch, 1 - rarely(draw), 4))
    indices = np.argwhere(np.arange(4) < counts[:, None])
    names = "preprocess_collapse_repeated ctc_merge_repeated ignore_longer_outputs_than_inputs"
    labels = draw(arrays("int32", len(indices), 0, 2))
    return Call([logits, indices, labels, lengths], flags(draw, names))
