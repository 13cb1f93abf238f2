"""Every op is tested: by a case in one of the tables of inputs, or by a module that is named."""

import re
from pathlib import Path

import pytest

from simcluster.kernels import OPS
from tests.kernel_cases import CASES
from tests.variable_cases import VARIABLE_CASES

_TESTS = Path(__file__).parent.parent

# The ops that need a graph, a cluster or a sequence of calls, by the module that runs them.
COVERED_BY = {
    "checkpoint_cases.py": "MergeV2Checkpoints RestoreV2 SaveV2",
    "core/test_settings.py": "_FusedElementwise",
    "core/test_wire_protocol.py": "_Recv _Send",
    "interop/test_accumulators.py": """
        AccumulatorApplyGradient AccumulatorNumAccumulated AccumulatorSetGlobalStep
        AccumulatorTakeGradient ConditionalAccumulator ResourceAccumulatorApplyGradient
        ResourceAccumulatorNumAccumulated ResourceAccumulatorSetGlobalStep
        ResourceAccumulatorTakeGradient ResourceConditionalAccumulator
        SparseAccumulatorApplyGradient SparseAccumulatorTakeGradient SparseConditionalAccumulator
    """,
    "interop/test_collectives.py": """
        CollectiveAllToAllV2 CollectiveBcastRecv CollectiveBcastRecvV2 CollectiveBcastSend
        CollectiveBcastSendV2 CollectiveGather CollectiveGatherV2 CollectiveReduce
        CollectiveReduceScatterV2 CollectiveReduceV2
    """,
    "interop/test_decompositions.py": "SelfAdjointEigV2 Svd",
    "interop/test_encodings.py": "ImageSummary ParseTensor SerializeTensor",
    "interop/test_files.py": """
        FixedLengthRecordReaderV2 InitializeTableFromTextFileV2 ReadFile ReaderReadUpToV2
        ReaderReadV2 TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2
    """,
    "interop/test_image_kernels.py": """
        FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2
        FusedBatchNormV3
    """,
    "interop/test_printing.py": "Print PrintV2 Timestamp",
    "interop/test_queues.py": """
        FIFOQueueV2 PaddingFIFOQueueV2 PriorityQueueV2 QueueCloseV2 QueueDequeueManyV2
        QueueDequeueUpToV2 QueueDequeueV2 QueueEnqueueManyV2 QueueEnqueueV2 QueueIsClosedV2
        QueueSizeV2 RandomShuffleQueueV2
    """,
    "interop/test_random.py": """
        Multinomial RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
        TruncatedNormal FixedUnigramCandidateSampler LogUniformCandidateSampler
        UniformCandidateSampler RandomGamma RngReadAndSkip
    """,
    "interop/test_session_protocol.py": "PartitionedCall",
    "interop/test_tables.py": """
        HashTableV2 InitializeTableV2 LookupTableExportV2 LookupTableFindV2 LookupTableImportV2
        LookupTableInsertV2 LookupTableRemoveV2 LookupTableSizeV2 MutableHashTableOfTensorsV2
        MutableHashTableV2
    """,
    "interop/test_tensor_arrays.py": """
        StackCloseV2 StackPopV2 StackPushV2 StackV2 TensorArrayCloseV3 TensorArrayConcatV3
        TensorArrayGatherV3 TensorArrayGradV3 TensorArrayGradWithShape TensorArrayReadV3
        TensorArrayScatterV3 TensorArraySizeV3 TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3
    """,
    "interop/test_v1_programs.py": """
        AccumulateNV2 Assert Const ConsumeMutexLock ControlTrigger DestroyTemporaryVariable Enter
        Exit HostConst LoopCond Merge MutexLock MutexV2 NextIteration NoOp PlaceholderWithDefault
        RefEnter RefExit RefIdentity RefMerge RefNextIteration RefSwitch Switch TemporaryVariable
        Variable _HostRecv _HostSend _SwitchN
    """,
    "interop/test_variables.py": "VarHandleOp VariableV2",
    "interop/test_variant_kernels.py": """
        EmptyTensorList OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone
        TensorListConcat TensorListConcatV2 TensorListElementShape TensorListFromTensor
        TensorListGather TensorListGetItem TensorListLength TensorListPopBack TensorListPushBack
        TensorListReserve TensorListResize TensorListScatter TensorListScatterIntoExistingList
        TensorListScatterV2 TensorListSetItem TensorListSplit TensorListStack
    """,
}
# No graph names these: pruning makes them of the feeds and the fetches of every step.
_STEP_ENDS = ["_Arg", "_Retval"]


def test_every_op_is_tested_and_every_tested_op_exists():
    named = {op for ops in COVERED_BY.values() for op in ops.split()}
    assert set(OPS) == {*CASES, *VARIABLE_CASES, *named, *_STEP_ENDS}


@pytest.mark.parametrize("module", COVERED_BY)
def test_the_module_uses_its_ops(module):
    source = (_TESTS / module).read_text()
    used = set(re.findall(r'(?:"|raw\.|raw_ops\.)(\w+)', source))
    assert set(COVERED_BY[module].split()) <= used
