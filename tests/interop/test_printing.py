"""Print and PrintV2 write what stock TensorFlow writes, to the same place."""

import numpy as np
import pytest

from simcluster.errors import InvalidArgumentError
from tests.interop.oracle import run_stock
from tests.kernel_runner import BareContext, run_kernel

MESSAGE = [np.array("café".encode(), object)]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_standard_streams(stream, capfd):
    attrs = {"output_stream": stream, "end": "!\n"}
    run_stock("PrintV2", MESSAGE, attrs)
    stock = capfd.readouterr()
    run_kernel("PrintV2", MESSAGE, attrs)
    for written in (stock, capfd.readouterr()):
        assert getattr(written, stream.removeprefix("std")).endswith("café!\n")


def test_a_file_is_appended_to(tmp_path):
    for run in (run_stock, run_kernel):
        run("PrintV2", MESSAGE, {"output_stream": f"file://{tmp_path}/log"})
    assert (tmp_path / "log").read_bytes() == "café\ncafé\n".encode()


def test_an_unknown_stream_is_refused():
    with pytest.raises(InvalidArgumentError, match="printer"):
        run_kernel("PrintV2", MESSAGE, {"output_stream": "printer"})


@pytest.mark.parametrize("summarize", [-1, 1, 2, 3, 4, 7])
def test_print_shows_the_start_of_each_tensor(summarize, capfd):
    data = [np.float32(0.5), np.arange(12).reshape(2, 3, 2), np.ones((2, 0)), np.arange(4) > 1]
    inputs = [np.int32(7), [*data, np.array([b'a"', b"b\n"], object)]]
    lines = []
    for run in (run_stock, run_kernel):
        assert run("Print", inputs, {"message": "seen: ", "summarize": summarize}) == [7]
        lines.append(capfd.readouterr().err.splitlines()[-1])
    assert lines[0] == lines[1]


def test_print_stops_after_first_n(capfd):
    context = BareContext()
    for number in np.arange(4):
        run_kernel("Print", [number, [number]], {"first_n": 2}, context)
    assert capfd.readouterr().err == "[0]\n[1]\n"


def test_timestamp_is_in_seconds_since_the_epoch():
    assert run_stock("Timestamp", []) <= run_kernel("Timestamp", []) <= run_stock("Timestamp", [])
