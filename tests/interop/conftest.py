import pytest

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
