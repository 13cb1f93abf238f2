"""Turn a task's history off and on. It runs in tasks, so it must not bring TensorFlow along."""

import gc

from simcluster import RunningTask
from simcluster.runtime.gate import Gate


def set_recording(enabled: bool, task: RunningTask) -> None:
    (gate,) = (item for item in gc.get_objects() if type(item) is Gate)
    recorder = vars(gate).setdefault("original_record", gate.record)
    gate.record = recorder if enabled else lambda *fields: None
