"""A switch for a task's history. It runs in tasks, so it must not bring TensorFlow along."""

import gc
import mmap

from simcluster import RunningTask
from simcluster.runtime.gate import Gate


def map_switch(path: str) -> mmap.mmap:
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 1)


def obey_switch(path: str, task: RunningTask) -> None:
    """Record only while the file's one byte is not zero."""
    (gate,) = (item for item in gc.get_objects() if type(item) is Gate)
    switch, record = map_switch(path), gate.record
    gate.record = lambda *fields: switch[0] and record(*fields)
