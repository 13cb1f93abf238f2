"""The report's page, judged by its pixels and its text as a reader would."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from simcluster import Cluster
from simcluster import graph as sg
from simcluster.errors import StatusError
from simcluster.faults import rpc
from simcluster.testbed.report import write_index, write_page
from tests.report_cases import HOSTILE, PASSED, Counters, run_with_faults, spread_hostile_text

NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
FIND_COLOUR = """(canvas, name) => {
  const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
  const wanted = hex.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
  // Reading the page's own canvas again and again makes the browser log a warning.
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data, width } = copy.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] > 200 && wanted.every((value, i) => Math.abs(data[at + i] - value) < 4)) {
      return { x: (at / 4) % width, y: Math.floor(at / 4 / width) };
    }
  }
}"""


def find_colour(page, name, section="#timeline"):
    """The first pixel of that colour of the style sheet, or None."""
    page.evaluate(NEXT_FRAME)
    return page.locator(f"{section} canvas").evaluate(FIND_COLOUR, name)


def picture(page, section="#timeline"):
    page.evaluate(NEXT_FRAME)
    return page.locator(f"{section} canvas").evaluate("(canvas) => canvas.toDataURL()")


def period(page):
    start, end = re.findall(r"\d+\.\d+", page.inner_text("#timeline output"))
    return float(start), float(end)


def inside_first(page, colour):
    corner = find_colour(page, colour)
    return {"x": corner["x"] + 1, "y": corner["y"] + 2}


def click_on(page, colour):
    """What the page says about the first mark of that colour."""
    page.click("#timeline canvas", position=inside_first(page, colour))
    return page.inner_text("#timeline .details")


@pytest.fixture(scope="module")
def written(browser, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    with Cluster("1w1ps", seed=7) as cluster:
        run_with_faults(cluster, directory)
        return cluster, write_page(cluster, directory / "run", PASSED)


@pytest.fixture
def page(written, open_page):
    return open_page(written[1])


def test_the_page_shows_the_run(page):
    header = page.inner_text("header")
    assert re.search(r"passed\s+test_it\s+Topology\s+1w1ps\s+Seed\s+7\s", header)
    assert PASSED.replay_command in header
    for colour in ("step", "call", "failed", "update", "checkpoint", "fault"):
        assert find_colour(page, colour), colour
    assert not find_colour(page, "unanswered")


def turn_wheel(page):
    page.hover("#timeline canvas")
    page.mouse.wheel(0, -240)


@pytest.mark.parametrize(
    "zoom_in",
    [
        pytest.param(turn_wheel, id="wheel"),
        pytest.param(lambda page: page.click("#timeline [data-action=in]"), id="button"),
        pytest.param(lambda page: page.press("#timeline canvas", "+"), id="key"),
    ],
)
def test_zooming_narrows_the_view_and_fit_restores_it(page, zoom_in):
    page.click("#timeline [data-action=fit]")
    whole, (start, end) = picture(page), period(page)
    zoom_in(page)
    page.locator("#timeline output").filter(has_not_text=f"{end:.6f}").wait_for()
    assert picture(page) != whole
    assert start < period(page)[0] < period(page)[1] < end
    page.click("#timeline [data-action=fit]")
    assert period(page) == (start, end)


def test_dragging_and_arrow_keys_pan(page):
    for key in "0+++":
        page.press("#timeline canvas", key)
    before = period(page)
    canvas = page.locator("#timeline canvas")
    canvas.drag_to(canvas, source_position={"x": 600, "y": 60}, target_position={"x": 400, "y": 60})
    dragged = period(page)
    assert dragged[0] > before[0]
    assert dragged[1] - dragged[0] == pytest.approx(before[1] - before[0], abs=1e-5)
    canvas.press("ArrowLeft")
    assert before[0] < period(page)[0] < dragged[0]


def test_a_fault_in_the_list_jumps_to_its_moment(written, page):
    history = written[0].history
    fired, healed = (history.events(kind=kind, fault=1)[0].time for kind in ("fault", "heal"))
    for key in "0" + "+" * 12:
        page.press("#timeline canvas", key)
    page.click("#faults button:has-text('kill')")
    start, end = period(page)
    assert start < fired < healed < end
    assert end - start < 3 * (healed - fired)


def test_a_failed_step_explains_itself(page):
    details = click_on(page, "failed")
    assert re.match(r"step 8\s+FAILED.*status: UNAVAILABLE.*ps:0", details, re.DOTALL)
    page.press("#timeline canvas", "Escape")
    page.mouse.move(0, 0)
    assert page.is_hidden("#tooltip")
    assert page.is_hidden("#timeline .details")
    page.hover("#timeline canvas", position=inside_first(page, "failed"))
    assert page.inner_text("#tooltip") == details


def test_the_graph_follows_a_tensor_to_another_task(page):
    page.select_option("#graph select", label=page.inner_text("#graph option:has-text('2 tasks')"))
    assert find_colour(page, "fault", "#graph")
    whole = picture(page, "#graph")
    page.fill("#graph input", "worker:0 _recv")
    details = page.inner_text("#graph .details")
    assert re.search(r"_Recv on worker:0, from ps:0\ninputs: _send_\d+ on ps:0", details)
    assert picture(page, "#graph") != whole


def test_a_call_that_hangs_stands_out(open_page, tmp_path):
    with ThreadPoolExecutor() as pool, Cluster("1w1ps") as cluster:
        pause = cluster.faults.pause("ps:0", at=rpc("RunGraph", nth=2))
        training = pool.submit(Counters().train, cluster, 1)
        pause.wait()
        path = write_page(cluster, tmp_path / "run", PASSED)
    assert isinstance(training.exception(), StatusError)
    assert re.match(r"step 2\s+NEVER ANSWERED", click_on(open_page(path), "unanswered"))


def test_hostile_names_stay_text(open_page, tmp_path):
    with Cluster("0c1w1ps") as cluster:
        path = write_page(cluster, tmp_path / "run", spread_hostile_text(cluster))
    page = open_page(path)
    page.fill("#graph input", "script")
    for selector in ("title", ".badge", "#title", "#replay", "#failure", "#graph option"):
        assert HOSTILE in page.text_content(selector), selector
    assert HOSTILE in page.text_content("#graph .details")
    assert [text.strip() for text in page.locator("#logs pre").all_text_contents()] == [HOSTILE] * 2
    assert "<img" in page.text_content("#faults code")
    assert page.locator("img").count() == 0
    assert page.evaluate("window.pwned") is None

    page = open_page(write_index(tmp_path, {path.name: (HOSTILE, "failed")}))
    assert page.inner_text("a") == HOSTILE
    page.click("a")
    page.wait_for_url(path.as_uri())


def test_one_failure_is_found_among_100_000_events(open_page, tmp_path):
    with Cluster("1w1ps") as cluster:
        model = Counters(100)
        model.train(cluster, 200)
        cluster.faults.fail("ps:0", at=rpc("RunGraph", nth=2))
        with pytest.raises(StatusError):
            model.train(cluster, 1)
        model.train(cluster, 150)
        path = write_page(cluster, tmp_path / "run", PASSED)
    page = open_page(path)
    events = re.search(r"Events\s+([\d,]+)", page.inner_text("header"))[1]
    assert int(events.replace(",", "")) > 100_000
    assert path.stat().st_size < 1_000_000
    assert find_colour(page, "step")
    assert re.match(r"step 203\s+FAILED", click_on(page, "failed"))


def test_a_graph_of_thousands_of_nodes_on_many_tasks_can_be_searched(open_page, tmp_path):
    with sg.Graph() as graph:
        ends = []
        with sg.device("ps:0"):
            feed = sg.placeholder("float32", ())
            start = feed + feed
        for worker in range(20):
            with sg.device(f"worker:{worker}"):
                value = start
                for number in range(150):
                    value = sg.op("Cos", value, name=f"link_{worker}_{number}")
                ends.append(value)
    with Cluster("20w1ps") as cluster, cluster.session(graph=graph) as session:
        session.run(ends, {feed: 1.0})
        page = open_page(write_page(cluster, tmp_path / "run", PASSED))
    assert re.match(r"3,\d{3} nodes on 2\d tasks", page.inner_text("#graph option"))
    page.fill("#graph input", "link_19_149")
    assert "Cos on worker:19\ninputs: link_19_148" in page.inner_text("#graph .details")
    assert find_colour(page, "call", "#graph")

    top = picture(page)
    page.press("#timeline canvas", "ArrowDown")
    assert picture(page) != top
