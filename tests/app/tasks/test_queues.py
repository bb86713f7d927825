"""Heavy work takes turns, is computed once, and lasts for as long as someone wants it."""

import threading
import time

import pytest

from tests.app.driving import eventually
from tests.conftest import require

require("panel")

from graphcast import InputError
from graphcast_explorer.tasks import queues
from graphcast_explorer.tasks.jobs import Job


class Work:
    """Runs until it is let finish, or is stopped. It is its own result."""

    def __init__(self):
        self.starts, self.is_running, self.may_finish = 0, False, threading.Event()

    def __call__(self, job):
        self.starts, self.is_running = self.starts + 1, True
        try:
            while not self.may_finish.wait(0.01):
                job.advance_to(0.5)
        finally:
            self.is_running = False
        return self


@pytest.fixture
def ask():
    """A visitor's job for some work, in a thread of its own."""
    queue, asked = queues.Queue(), []

    def ask(work, visitor="", is_light=False):
        job = Job(lambda job: queue.share(job, id(work), work, is_light=is_light))
        job.visitor = visitor
        job.thread = threading.Thread(target=job.run)
        job.thread.start()
        asked.append((job, work))
        eventually(lambda: job.ahead or job.progress or not job.thread.is_alive())
        return job

    yield ask
    for job, work in asked:
        getattr(work, "may_finish", threading.Event()).set()
        job.thread.join()


def test_jobs_take_turns_and_know_their_place(ask):
    works = Work(), Work(), Work()
    jobs = [ask(work) for work in works]
    assert [job.status for job in jobs] == ["50%", "number 1 in the queue", "number 2 in the queue"]
    assert [work.starts for work in works] == [1, 0, 0]
    works[0].may_finish.set()
    eventually(lambda: [job.ahead for job in jobs] == [0, 0, 1] and works[1].starts)
    assert works[2].starts == 0


def test_identical_work_is_computed_once(ask):
    work = Work()
    jobs = ask(work), ask(work)
    work.may_finish.set()
    eventually(lambda: all(job.result is work for job in jobs))
    assert (ask(work).result, work.starts) == (work, 1)


def test_cancel_detaches_that_visitor_alone(ask):
    work = Work()
    leaving, staying = ask(work), ask(work)
    leaving.cancel()
    leaving.thread.join()
    work.may_finish.set()
    staying.thread.join()
    assert (leaving.result, staying.result, work.starts) == (None, work, 1)


def test_the_last_cancel_stops_the_work_and_frees_its_place(ask):
    first, waiting, last = Work(), Work(), Work()
    jobs = ask(first), ask(waiting), ask(last)
    jobs[1].cancel()
    eventually(lambda: jobs[2].ahead == 1)
    jobs[0].cancel()
    eventually(lambda: last.is_running)
    assert (first.is_running, waiting.starts) == (False, 0)


@pytest.mark.parametrize(("keep_running", "later", "runs"), [(0, 30, 1), (0, 46, 0), (1, 9e4, 1)])
def test_work_outlives_a_closed_tab_for_a_while(ask, monkeypatch, keep_running, later, runs):
    work = Work()
    job = ask(work)
    job.keep_running = keep_running
    job.abandoned = True
    job.thread.join()
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + later)})
    monkeypatch.setattr(queues, "time", clock)
    if runs:
        time.sleep(0.1)
    else:
        eventually(lambda: not work.is_running)
    ask(work)  # as after a reload
    eventually(lambda: work.is_running)
    assert work.starts == (1 if runs else 2)


@pytest.mark.parametrize("order", [1, -1])  # a session ends some seconds after its tab
@pytest.mark.parametrize(("who", "stops"), [("owner", True), ("guest", False)])
def test_only_its_own_visitor_cancels_work_that_was_kept_running(ask, order, who, stops):
    work = Work()
    closed, reloaded = ask(work, "owner"), ask(work, who)
    closed.keep_running = True
    leavings = (closed, lambda: setattr(closed, "abandoned", True)), (reloaded, reloaded.cancel)
    for job, leave in leavings[::order]:
        leave()
        job.thread.join()
    following = ask(Work())
    eventually(lambda: following.progress if stops else following.ahead)
    assert work.is_running != stops


def test_a_failure_is_told_and_holds_nobody_up(ask):
    def failing(_):
        raise InputError("No such weather.")

    assert ask(failing).problem == "No such weather."
    assert ask(Work()).progress == 0.5


def test_two_light_tasks_run_side_by_side_but_never_beside_a_heavy_one(ask):
    heavy, *light = works = [Work() for _ in range(4)]
    for work in works:
        ask(work, is_light=work is not heavy)
    assert [work.is_running for work in works] == [True, False, False, False]
    heavy.may_finish.set()
    eventually(lambda: light[0].is_running and light[1].is_running)
    assert not light[2].starts
