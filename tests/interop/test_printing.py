"""PrintV2 writes what stock TensorFlow writes, to the same place."""

import numpy as np
import pytest

from simcluster.errors import InvalidArgumentError
from tests.interop.oracle import run_stock
from tests.kernel_runner import run_kernel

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
