"""The services as any gRPC client sees them."""

import contextlib
import socket

import grpc
import numpy as np
import pytest

from simcluster import graph as sg
from simcluster.errors import Code, UnimplementedError
from simcluster.graph.form import Node, Output
from simcluster.graph.graphdef import export_graph
from simcluster.runtime.identity import cluster_def
from simcluster.runtime.task import TaskOptions, TaskRuntime
from simcluster.runtime.transport.remote import CHANNEL_OPTIONS
from simcluster.wire.config_pb2 import ServerDef
from simcluster.wire.dtypes import DType
from simcluster.wire.methods import METHODS, deserialize, serialize
from tests.core.processes import eventually

Status = grpc.StatusCode


class Stub:
    def __init__(self, channel):
        self.channel = channel

    def begin(self, method, tensors=(), **fields):
        request = serialize(METHODS[method].request(**fields), tensors)
        return self.channel.unary_unary(METHODS[method].path).future(request, timeout=30)

    def __call__(self, method, tensors=(), **fields):
        data = self.begin(method, tensors, **fields).result()
        response, self.tensors = deserialize(METHODS[method].response, data)
        return response


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda task: Stub(
            stack.enter_context(grpc.insecure_channel(task.address, CHANNEL_OPTIONS))
        )


@contextlib.contextmanager
def fails(code, text=""):
    with pytest.raises(grpc.RpcError) as raised:
        yield
    assert (raised.value.code(), text in raised.value.details()) == (code, True)


class Sender:
    """A partition, registered as a master would, that sends the square of its feed to a peer."""

    def __init__(self, call):
        self.call = call
        (device,) = call("GetStatus").device_attributes
        self.device, self.incarnation = device.name, device.incarnation
        feed = self.edge("x", device.name) | {"client_terminated": True}
        nodes = [
            Node("x", "_Recv", attrs=feed | {"tensor_type": DType.float32}),
            Node("y", "Square", (Output("x"),), attrs={"T": DType.float32}),
            Node("send", "_Send", (Output("y"),), attrs=self.edge("y") | {"T": DType.float32}),
        ]
        self.handle = call("RegisterGraph", graph_def=export_graph(nodes)).graph_handle

    def edge(self, name, receiver="/job:worker/replica:0/task:0/device:CPU:0"):
        return {
            "tensor_name": name,
            "send_device": self.device,
            "send_device_incarnation": self.incarnation,
            "recv_device": receiver,
        }

    def key(self, name, *receiver):
        edge = self.edge(name, *receiver)
        return f"{self.device};{self.incarnation:016x};{edge['recv_device']};{name};0:0"

    def run(self, step_id, **fields):
        send = [{"name": self.key("x", self.device)}]
        three = [np.float32(3)]
        self.call("RunGraph", three, graph_handle=self.handle, step_id=step_id, send=send, **fields)


@pytest.fixture
def sender(cluster, connect):
    return Sender(connect(cluster["ps:0"]))


def test_a_tensor_can_be_asked_for_before_or_after_its_step(cluster, sender):
    early = sender.call.begin("RecvTensor", step_id=1, rendezvous_key=sender.key("y"))
    cluster.history.wait_for(lambda event: event.details.get("method") == "RecvTensor")
    sender.run(1)
    assert deserialize(METHODS["RecvTensor"].response, early.result())[1] == [9]
    sender.run(2)
    assert cluster["ps:0"].live_counts()["tensors"] == 1
    sender.call("RecvTensor", step_id=2, rendezvous_key=sender.key("y"))
    assert sender.call.tensors == [9]
    assert cluster["ps:0"].live_counts()["steps"] == 0


def test_hundreds_of_blocked_calls_do_not_stop_the_one_that_frees_them(sender):
    key = sender.key("y")
    waiting = [
        sender.call.begin("RecvTensor", step_id=n, rendezvous_key=key) for n in range(1, 301)
    ]
    for step_id in range(1, 301):
        sender.run(step_id)
    assert all(call.result() for call in waiting)


def test_cleanup_frees_a_step_and_fails_its_receivers(cluster, sender):
    sender.run(1)
    waiting = sender.call.begin("RecvTensor", step_id=2, rendezvous_key=sender.key("y"))
    for step_id in (1, 2):
        sender.call("CleanupGraph", step_id=step_id)
    with fails(Status.ABORTED):
        waiting.result()
    assert cluster["ps:0"].live_counts()["steps"] == 0


def test_a_cancelled_call_is_forgotten(cluster, sender):
    waiting = sender.call.begin("RecvTensor", step_id=1, rendezvous_key=sender.key("y"))
    cluster.history.wait_for(lambda event: event.details.get("method") == "RecvTensor")
    waiting.cancel()
    cluster.history.wait_for(lambda event: event.details.get("status") == "CANCELLED")
    assert cluster["ps:0"].live_counts()["steps"] == 0


def test_a_repeated_request_id_is_aborted(sender):
    sender.run(1, request_id=5)
    with fails(Status.ABORTED, "twice"):
        sender.run(2, request_id=5)


@pytest.mark.cluster(config={"rpc_options": {"cache_rpc_response": True}})
def test_a_repeated_request_gets_the_cached_reply(sender):
    sender.run(1)
    for _ in range(2):
        sender.call("RecvTensor", step_id=1, rendezvous_key=sender.key("y"), request_id=5)
        assert sender.call.tensors == [9]


def test_a_restart_brings_a_new_incarnation(cluster, faults, connect, sender):
    faults.restart("ps:0")
    call = connect(cluster["ps:0"])
    assert call("GetStatus").device_attributes[0].incarnation != sender.incarnation
    with fails(Status.ABORTED, "incarnation"):
        call("RecvTensor", step_id=1, rendezvous_key=sender.key("y"))
    with fails(Status.ABORTED, "not found"):
        call("RunGraph", graph_handle=sender.handle, step_id=1)


def test_a_deregistered_graph_is_gone(sender):
    sender.call("DeregisterGraph", graph_handle=sender.handle)
    with fails(Status.ABORTED, "not found"):
        sender.run(1)


def test_a_missing_feed_is_refused_and_does_not_hang(sender):
    with fails(Status.INVALID_ARGUMENT, "fed"):
        sender.call("RunGraph", graph_handle=sender.handle, step_id=1)


def test_errors_go_in_the_body_only_on_request(cluster, connect):
    call = connect(cluster["chief:0"])
    with fails(Status.ABORTED, "not found"):
        call("RunStep", session_handle="none")
    response = call("RunStep", session_handle="é" * 9000, store_errors_in_response_body=True)
    assert response.status_code == Code.ABORTED
    assert "é" * 9000 in response.status_error_message
    with fails(Status.ABORTED):
        call("CloseSession", session_handle="é" * 9000)


def test_versions_of_a_graph_follow_one_another(cluster, connect):
    call = connect(cluster["chief:0"])
    with sg.Graph() as graph:
        sg.constant(1.0, name="one")
    nodes = export_graph(graph.nodes)
    handle = call("CreateSession").session_handle
    assert call("ExtendSession", session_handle=handle, graph_def=nodes).new_graph_version == 1
    with fails(Status.ABORTED, "version"):
        call("ExtendSession", session_handle=handle)
    with fails(Status.INVALID_ARGUMENT, "twice"):
        call("ExtendSession", session_handle=handle, graph_def=nodes, current_graph_version=1)
    call("RunStep", session_handle=handle, fetch=["one:0"])
    assert call.tensors == [1]


def test_devices_are_listed_without_a_session(cluster, connect):
    listed = connect(cluster["worker:1"])("ListDevices")
    assert [d.name for d in listed.local_device] == ["/job:worker/replica:0/task:1/device:CPU:0"]
    assert len(listed.remote_device) == 3


def test_nonsense_is_refused_and_the_task_lives(cluster, connect):
    call = connect(cluster["ps:0"])
    with fails(Status.UNIMPLEMENTED, "Nothing"):
        call.channel.unary_unary("/tensorflow.WorkerService/Nothing")(b"")
    for method in METHODS.values():
        with fails(Status.INVALID_ARGUMENT, "malformed"):
            call.channel.unary_unary(method.path)(b"\xff\xff")
    with fails(Status.INVALID_ARGUMENT, "key"):
        call("RecvTensor", rendezvous_key="nonsense")
    assert call("GetStatus").device_attributes


def test_tasks_listen_on_their_loopback_address_only(cluster):
    port = int(cluster["ps:0"].address.rpartition(":")[2])
    with pytest.raises(ConnectionRefusedError), socket.create_connection(("127.0.0.2", port)):
        pass


def test_calls_of_one_partial_run_take_turns(cluster, faults, connect):
    call = connect(cluster["chief:0"])
    with sg.Graph() as graph, sg.device("worker:0"):
        with sg.device("ps:0"):
            x = sg.square(sg.placeholder("float32", (), name="x"))
        sg.add(x, 1.0, name="first"), sg.add(x, 2.0, name="second")
    session = call("CreateSession", graph_def=export_graph(graph.nodes)).session_handle
    names = {"session_handle": session, "feed": ["x:0"], "fetch": ["first:0", "second:0"]}
    handle = call("PartialRunSetup", **names).partial_run_handle
    run = {"session_handle": session, "partial_run_handle": handle}
    with faults.hold("ps:0", "worker:0"):
        feed = [{"name": "x:0"}]
        first = call.begin("RunStep", [np.float32(3)], feed=feed, fetch=["first:0"], **run)
        eventually(lambda: cluster.history.events("call", method="RunGraph"))
        second = call.begin("RunStep", fetch=["second:0"], **run)
        eventually(lambda: len(cluster.history.events("call", method="RunStep")) == 2)
    replies = [deserialize(METHODS["RunStep"].response, f.result()) for f in (first, second)]
    assert [tensors for _, tensors in replies] == [[10], [11]]


def test_a_server_def_is_followed_or_refused():
    def runtime(**fields):
        cluster = cluster_def({"ps": {0: "127.0.0.1:2222"}})
        with np.errstate():
            return TaskRuntime(ServerDef(cluster=cluster, job_name="ps", **fields), TaskOptions())

    direct, proxied = runtime(port=2222).peers, runtime(port=2223).peers
    assert direct.is_on_same_host(direct.me)
    assert not proxied.is_on_same_host(proxied.me), "peers could not push tensors to it"
    with pytest.raises(UnimplementedError, match="replica"):
        runtime(replica=1)
