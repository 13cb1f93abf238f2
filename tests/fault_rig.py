"""A small model on 1w1ps, driven in the same way through any client and on either path."""

import concurrent.futures
import contextlib
import time

import numpy as np

import simcluster
from simcluster import graph as sg

DEADLINE = 60
START = np.array([1, 2, 3, 4], "float32")
ONES = np.ones(4, "float32")
PATHS = {"same host": True, "grpc": False}


def build_model():
    """`y` needs a tensor from the ps, `train` one each way, and `bump` only the ps."""
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            w = sg.variable(START, name="w")
            w.assign_add(ONES, name="grow")
            count = sg.variable(0, name="count")
            count.assign_add(1, name="bump")
        with sg.device("worker:0"):
            x = sg.placeholder("float32", (None,), name="x")
            other = sg.placeholder("float32", (None,), name="other")
            sg.identity(other, name="echo")
            y = sg.multiply(w, x, name="y")
            change = sg.add(y * 0, 1, name="change")
        with sg.device("ps:0"):
            w.assign_add(change, name="train")
        sg.initializer()
    return graph


class Rig:
    """`connect(target, graph, config)` gives something like a `simcluster.Session`."""

    def __init__(self, cluster, connect=simcluster.Session):
        self.cluster, self.faults, self.history = cluster, cluster.faults, cluster.history
        self._connect, self._sessions, self._futures = connect, [], []
        self._threads = concurrent.futures.ThreadPoolExecutor(8)
        self.graph = build_model()
        self.session = self.connect()
        self.run("init")

    def connect(self, graph=None, config=None, target=None):
        session = self._connect(target or self.cluster.target, graph or self.graph, config)
        self._sessions.append(session)
        return session

    def run(self, fetch="y:0", **options):
        return self.session.run(fetch, {"x:0": ONES}, **options)

    def start(self, fetch="y:0"):
        return self.in_background(self.run, fetch)

    def in_background(self, function, *arguments):
        self._futures.append(self._threads.submit(function, *arguments))
        return self._futures[-1]

    def read(self, name):
        """Through a session of its own, since the rig's may be stuck or dead."""
        return self.connect().run(f"{name}:0")

    def await_diagnosis(self, text):
        eventually(lambda: text in self.cluster.diagnose(), self.cluster.diagnose)

    def close(self):
        if all(future.done() for future in self._futures):
            self.faults.heal()
        else:
            # A stock session waits for its lost calls, even in closing.
            self.cluster.abandon("")
        for session in self._sessions:
            session.close()
        self._threads.shutdown()


@contextlib.contextmanager
def running_rig(same_host=True, connect=simcluster.Session, **settings):
    with (
        simcluster.Cluster("1w1ps", same_host=same_host, **{"seed": 7} | settings) as cluster,
        contextlib.closing(Rig(cluster, connect)) as rig,
    ):
        yield rig
        cluster.check()


def eventually(condition, describe=lambda: ""):
    """For a state that no event announces."""
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.005)


def failure_of(function, *arguments, **keywords):
    """The name of the status code that the call fails with, or "OK"."""
    try:
        function(*arguments, **keywords)
    except simcluster.errors.StatusError as error:
        return error.code.name
    return "OK"
