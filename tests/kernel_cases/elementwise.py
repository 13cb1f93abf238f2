import numpy as np

from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import (
    INEXACT,
    INTEGERS,
    NUMBERS,
    REAL,
    WIDE_FLOATS,
    broadcastable,
    flags,
    mostly,
    one_of,
    operand,
    pair,
    rarely,
)
from tests.kernel_cases.table import COMPLEX, FLOATS, INDICES, SIGNED, Call, case, shapes


def unary(names, dtypes, **options):
    case(names)(lambda draw, op: Call([operand(draw, one_of(draw, *dtypes), **options)]))


def binary(names, dtypes, **options):
    case(names)(lambda draw, op: Call(pair(draw, dtypes, **options)))


unary("Neg Sign", INEXACT + SIGNED)
unary("Abs", FLOATS + SIGNED)
unary("Square", NUMBERS)
unary("Floor Ceil IsNan IsInf IsFinite", FLOATS)
unary("Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sigmoid", INEXACT)
unary("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", INEXACT)
unary("Erfinv", WIDE_FLOATS, low=-1, high=1)
unary("Ndtri", WIDE_FLOATS, low=0, high=1)
unary("Lgamma Digamma", [*WIDE_FLOATS, "float16"], low=-6, high=14)
unary("Invert PopulationCount", INTEGERS)
unary("Conj", COMPLEX)
unary("LogicalNot", ["bool"])
binary("Add", ["O", *INEXACT, *SIGNED, "O"])
binary("AddV2 Sub Mul Div", NUMBERS)
binary("RealDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py", INEXACT)
binary("FloorDiv FloorMod TruncateDiv Maximum Minimum", REAL)
binary("Mod TruncateMod", WIDE_FLOATS + INDICES)
binary("SquaredDifference", INEXACT + INDICES)
binary("Atan2", FLOATS)
binary("Less LessEqual Greater GreaterEqual", REAL)
binary("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTEGERS, high=40)
binary("LogicalAnd LogicalOr", ["bool"])


@case("SqrtGrad RsqrtGrad TanhGrad SigmoidGrad ReciprocalGrad InvGrad")
def gradient(draw, op):
    return Call(pair(draw, INEXACT, lambda draw, shape: shape), slack=2)


@case("Round Rint")
def rounding(draw, op):
    dtype = one_of(draw, *(WIDE_FLOATS if op == "Rint" else FLOATS + INDICES))
    x = operand(draw, dtype)
    return Call([x if dtype in INDICES else np.array(x / 2, dtype)])


@case("Erf Erfc")
def error_function(draw, op):
    dtype, shape = one_of(draw, *FLOATS), (3, 30_000) if rarely(draw) else None
    # In float64, TensorFlow gives NaN at the infinities. We give the limit.
    limit = one_of(draw, 1, 5, 40)
    return Call([operand(draw, dtype, shape, dtype != "float64", low=-limit, high=limit)])


@case("Pow")
def power(draw, op):
    dtypes = INEXACT + SIGNED
    x, y = pair(draw, dtypes, special=False, low=one_of(draw, -4, 0))
    return Call([x, one_of(draw, y, y, np.array(2, x.dtype), np.array(3, x.dtype))])


@case("AddN")
def add_n(draw, op):
    x = operand(draw, one_of(draw, *NUMBERS))
    others = [
        operand(draw, x.dtype, mostly(draw, x.shape)) for _ in range(one_of(draw, 2, 0, 1, 3))
    ]
    return Call([[x, *others]], slack=4)


@case("ClipByValue")
def clip_by_value(draw, op):
    x = operand(draw, one_of(draw, *FLOATS, *SIGNED))
    bounds = [one_of(draw, (), mostly(draw, x.shape)) for _ in range(2)]
    return Call([x, *(operand(draw, x.dtype, shape, special=False) for shape in bounds)])


@case("Equal NotEqual")
def equality(draw, op):
    inputs = pair(draw, ["O", "bool", *NUMBERS], one_of(draw, broadcastable, mostly))
    return Call(inputs, flags(draw, "incompatible_shape_error"))


@case("ApproximateEqual")
def approximate_equal(draw, op):
    return Call(pair(draw, WIDE_FLOATS, mostly), {"tolerance": one_of(draw, 1e-5, 1.0, 2.0)})


@case("Select")
def select(draw, op):
    then, otherwise = pair(draw, ["O", "bool", *NUMBERS], mostly)
    shape = mostly(draw, one_of(draw, then.shape, then.shape[:1], ()))
    return Call([operand(draw, "bool", shape), then, otherwise])


@case("SelectV2")
def select_v2(draw, op):
    then, otherwise = pair(draw, ["O", "bool", *NUMBERS])
    return Call([operand(draw, "bool", broadcastable(draw, then.shape)), then, otherwise])


@case("CheckNumerics CheckNumericsV2")
def check_numerics(draw, op):
    return Call([operand(draw, one_of(draw, *FLOATS))], {"message": "loss"})


@case("Cast")
def cast(draw, op):
    source = np.dtype(one_of(draw, "bool", *NUMBERS))
    target = np.dtype("O" if rarely(draw) else one_of(draw, "bool", *NUMBERS))
    # A float that the target cannot hold has no defined integer value.
    is_partial = source.kind not in "biu" and target.kind in "iu"
    low = 0 if is_partial and target.kind == "u" else -100
    x = operand(draw, source, special=not is_partial, low=low, high=100)
    if "c" not in (source.kind, target.kind) and one_of(draw, False, True):
        return Call([x], {"DstT": DType.of(target), "Truncate": True}, slack=0)
    return Call([x], {"DstT": DType.of(target)})


@case("Bitcast")
def bitcast(draw, op):
    source, target = (np.dtype(one_of(draw, "float32", *INTEGERS)) for _ in range(2))
    shape = mostly(draw, (*draw(shapes(max_rank=2)), max(1, target.itemsize // source.itemsize)))
    return Call(
        [operand(draw, source, shape, special=target.kind != "f")], {"type": DType.of(target)}
    )


@case("Complex")
def complex_(draw, op):
    real, imag = pair(draw, WIDE_FLOATS)
    return Call([real, imag], {"Tout": DType.of(np.result_type(real, "complex64"))})


@case("Real Imag Angle ComplexAbs")
def complex_part(draw, op):
    z = operand(draw, one_of(draw, *COMPLEX))
    return Call([z], {"Tout": DType.of(z.real.dtype)})


@case("Zeta Polygamma")
def zeta(draw, op):
    dtype, shape = one_of(draw, "float32", "float64"), draw(shapes(max_rank=2))
    order = operand(draw, dtype, shape, special=False, low=0, high=5)
    x = operand(draw, dtype, broadcastable(draw, shape), special=False, low=0.1, high=30)
    return Call([np.round(order) if op == "Polygamma" else order, x])
