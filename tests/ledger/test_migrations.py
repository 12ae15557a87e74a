"""An older ledger is brought up to date by each step that it has not had, once and in order."""

import pytest

from quietdesk.ledger.migrations import MIGRATIONS, Migration, migrate
from quietdesk.ledger.state import FORMAT
from rig.desk import Files


def step(to_format, name):
    return Migration(to_format, lambda state, files: state["had"].append(name))


STEPS = [step(2, "first"), step(2, "second"), step(3, "third")]


@pytest.mark.parametrize(("stored", "expected"), [(1, ["first", "second", "third"]), (2, ["third"]), (3, [])])
def test_a_ledger_gets_the_steps_after_its_format_in_order_and_once(stored, expected):
    state = {"format": stored, "had": []}
    for _ in range(2):
        migrate(state, Files({}), 3, STEPS)
        assert state == {"format": 3, "had": expected}


def test_the_real_steps_are_oldest_first_and_none_is_beyond_the_current_format():
    """A step beyond it would run again at every reading."""
    formats = [migration.to_format for migration in MIGRATIONS]
    assert formats == sorted(formats)
    assert all(1 < number <= FORMAT for number in formats)
