from ingest.errors import TurnrigError, UseOption
from ingest.model.names import GridKey
from ingest.store import Store
from rig.config.plan import Plan
from rig.sessions.batch import Batch
from turnrig.terminal.wording import worded


def test_failed_grid_is_noted_with_a_remedy_that_the_command_line_can_word(tmp_path):
    def shoot(key):
        raise TurnrigError("It moved.", UseOption("redo", to="start again"))

    key = GridKey("main", "car", 1, 7)
    batch = Batch(Store(tmp_path / "store"), [key], Plan(angles_deg=(0,), cameras=(0,), size=(160, 120)))
    batch.run(shoot, None, lambda result: None)
    assert list(map(worded, batch.result.problems)) == [f"{key}: It moved. To start again, add --redo."]
