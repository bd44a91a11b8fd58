"""Sessions through the real drivers, with hands that can get it wrong."""

import threading
from dataclasses import replace

import pytest

from ingest.errors import InputError
from ingest.registry.backgrounds import add_backgrounds
from ingest.registry.instances import InstanceEntry, add_instance
from ingest.registry.worklists import read_worklist, write_worklist
from ingest.store import Store
from ingest.writing.commit import GridFolders
from rig.config.plan import Plan
from rig.session_prompts import Finished, NotChanged, Stopped, Swap
from rig.sessions.worklist import WorklistSpec, make_worklist, queue_instance
from turnrig.sessions import open_session
from turnrig.terminal.capture import Terminal
from turnrig.terminal.session import SessionTerminal, wording

TINY = Plan(angles_deg=(0,), cameras=(5,), focus_steps=(0,), size=(320, 240))
ORDER = [(1, 7), (2, 7), (2, 8), (1, 8)]


class Script:
    """Gives these answers, and then each question's first."""

    def __init__(self, *answers):
        self.answers, self.posed, self.asked = list(answers), [], []

    def pose(self, question):
        self.posed.append(question)

    def answer(self, question):
        assert question == self.posed[-1]
        self.asked.append(question)
        return self.answers.pop(0) if self.answers else question.answers[0]

    def tell(self, event):
        pass


class Hands:
    """`instead` gives, once, what they put down for an instance and background. None: they touch nothing."""

    def __init__(self, trial, instead):
        self.world, self.instead = trial.bench.world, instead
        trial.rig.bench = replace(trial.rig.bench, operator=self)

    def ask(self, prompt):
        asked = (prompt.instance, prompt.background)
        if put := self.instead.pop(asked, asked):
            self.world.ask(replace(prompt, instance=put[0], background=put[1]))
            if put != asked:
                self.world.move_object(6, 1.0)  # 3 mm


@pytest.fixture
def lab(sim_rig):
    def make(instead=None, **sim):
        trial = sim_rig(**sim)
        store = Store(trial.store)
        for notes in ("red", "blue\x1b[2J"):
            add_instance(store, "main", InstanceEntry("car", notes=notes))
        add_backgrounds(store, [7, 8], ["road"])
        write_worklist(store, make_worklist(store, WorklistSpec(), TINY)[0])
        Hands(trial, instead or {})
        return trial

    return make


def walk(trial, person, **options):
    with open_session(trial.rig, Store(trial.store), "default", person) as session:
        return session.run(**options)


def shot(result):
    return [(done.result.instance, done.result.background) for done in result.shot]


def test_list_is_shot_with_devices_opened_once_and_prompts_that_say_what_to_change(lab, mocker):
    trial, person = lab(), Script()
    opened = [mocker.spy(trial.bench, name) for name in ("open_serial", "open_video")]
    result = walk(trial, person)
    assert (shot(result), result.complete, trial.mislabelled()) == (ORDER, True, [])
    assert [spy.call_count for spy in opened] == [2, 1]
    assert [type(question) for question in person.posed] == [Swap] * 4 + [Finished]
    assert wording(person.posed[1]).startswith("Grid 2 of 4. Change the OBJECT: put car 2 (blue [2J) at the centre")
    assert wording(person.posed[2]).startswith("Grid 3 of 4. Change the BACKGROUND: lay background 8")


def test_next_prompt_comes_while_the_grid_is_still_being_written(lab, monkeypatch):
    trial, person, prompted, waited = lab(), Script(), threading.Event(), []
    commit = GridFolders.commit

    def slow(folders, manifest, new):
        if manifest.closed:
            waited.append(prompted.wait(10))
        commit(folders, manifest, new)

    def pose(question):
        person.posed.append(question)
        if question.last:
            prompted.set()

    monkeypatch.setattr(GridFolders, "commit", slow)
    person.pose = pose
    assert shot(walk(trial, person, limit=1)) == ORDER[:1]
    assert waited == [True]


def test_next_session_picks_up_where_one_stopped_and_offers_skipped_grids_last(lab):
    trial, person = lab(), Script("skip object", "shoot", "quit")
    result = walk(trial, person)
    assert (shot(result), result.remaining, len(result.skipped)) == ([(2, 7)], 3, 2)
    assert shot(walk(trial, Script())) == [(2, 8), (1, 7), (1, 8)]
    assert walk(trial, idle := Script()).complete
    assert not idle.posed
    store = Store(trial.store)
    with pytest.raises(InputError, match="car 1 needs no more grids"):
        queue_instance(store, read_worklist(store, "default").model_copy(update={"per_instance": 2}), "car", 1)


def test_redo_replaces_the_last_grid_and_keeps_the_old_one_aside(lab):
    trial, person = lab(), Script("shoot", "redo", "shoot", "quit")
    result = walk(trial, person)
    assert (shot(result), result.remaining, person.asked[2].anew) == ([(1, 7), (1, 7)], 3, True)
    assert len(list(trial.store.glob("aside/*/*-superseded/images/*.png"))) == trial.dataset.query().count() == 5


def test_grid_that_a_fault_stopped_is_continued_once_it_is_mended(lab):
    trial, person = lab(faults=[{"kind": "lamp_dead", "device": 2, "lasts_s": 1000}]), Script()
    answer = person.answer

    def mend(question):
        if isinstance(question, Stopped):
            trial.rig.clock.sleep(1000)
        return answer(question)

    person.answer = mend
    assert shot(walk(trial, person, limit=1)) == ORDER[:1]
    assert "lamp 2" in person.asked[1].problem
    assert not trial.mislabelled()


@pytest.mark.parametrize(
    ("grid", "put", "parts"),
    [((2, 7), None, ("object",)), ((2, 7), (1, 7), ("object",)), ((2, 8), (2, 7), ("background",))],
)
def test_what_was_not_changed_is_not_stored(lab, grid, put, parts):
    before = ORDER.index(grid)
    trial, person = lab({grid: put}), Script(*["shoot"] * (before + 1), "quit")
    assert shot(walk(trial, person)) == ORDER[:before]
    assert (person.asked[-1].unchanged.parts, trial.dataset.query().count()) == (parts, 5 * before)
    assert walk(trial, Script()).complete


def test_unchanged_object_is_noticed_in_a_later_session_and_despite_yes(lab):
    trial = lab({(2, 7): (1, 7)})
    walk(trial, Script(), limit=1)
    with pytest.raises(InputError, match=r"(?s)looks like car 1.*no terminal"):
        walk(trial, SessionTerminal(Terminal(yes=True), yes=True, rehearsal=False))
    assert trial.dataset.query(instance=2).count() == 0


def test_person_can_vouch_for_a_twin(lab):
    trial, person = lab(), Script("shoot", "shoot", "keep", "quit")
    hands = trial.rig.bench.operator
    hands.ask = lambda prompt: hands.world.ask(replace(prompt, instance=1))
    result = walk(trial, person)
    assert isinstance(person.asked[2], NotChanged)
    assert (shot(result), [key.instance for key in result.overruled]) == (ORDER[:2], [2])


def test_capture_refuses_the_last_object_on_another_print_under_a_new_number(lab):
    trial = lab({(3, 8): (1, 8)})
    trial.capture(plan=TINY)
    with pytest.raises(InputError, match="looks like car 1, which was shot last, and should be car 3"):
        trial.capture(plan=TINY, instance="new", background=8, yes=True)
    assert trial.dataset.query().count() == 5
    assert trial.capture(plan=TINY, instance="new", background=8).instance == 3


def test_new_object_that_looks_like_an_earlier_one_gets_a_warning(lab, caplog):
    trial = lab({(4, 9): (1, 9)})
    for instance in (1, 2, 3):
        trial.capture(plan=TINY, instance=instance)
    assert not caplog.messages
    assert trial.capture(plan=TINY, instance=4, background=9).complete
    assert caplog.messages[0].startswith("car 4 looks like car 1. ")


def test_simulated_toys_that_are_much_alike_do_not_stop_a_capture(sim_rig, mocker):
    mocker.patch("rig.sessions.changeover.object_distance", return_value=0.9)
    bench = sim_rig()
    assert [bench.capture(plan=TINY, instance="new").instance for _ in range(2)] == [1, 2]
