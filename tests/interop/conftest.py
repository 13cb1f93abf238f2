import pytest

import simcluster
from scripts.offline import is_offline
from tests.interop.stock_servers import StockHost


@pytest.fixture(scope="session")
def stock_host():
    """Starts stock and mixed clusters: `with stock_host.cluster(jobs, ours=["ps:0"]) as ...`."""
    if not is_offline():
        pytest.skip(
            "stock servers listen on every interface; "
            "run `python scripts/offline.py python -m pytest tests/interop`"
        )
    with StockHost.running() as host:
        yield host


@pytest.fixture(scope="session")
def stock_cluster(stock_host):
    """A chief, two workers and two ps. Tests share it, so their sessions isolate their state."""
    with stock_host.cluster() as servers:
        yield servers


@pytest.fixture(scope="module", params=["ours", "ours_over_grpc", "stock_master", "stock_ps"])
def any_cluster(request, stock_host):
    """The shape of `stock_cluster`, with some or all of the tasks ours."""
    if request.param == "stock_master":
        cluster = stock_host.cluster(ours=["worker:0", "ps:0", "ps:1"])
    elif request.param == "stock_ps":
        cluster = stock_host.cluster(ours=["chief:0", "worker:0", "ps:1"])
    else:
        cluster = simcluster.Cluster("2w2ps", same_host=request.param == "ours")
    with cluster as running:
        yield running
