"""Values that a desk stores and compares later, against those that release 0.1.0 computed.

A failure here means that an upgrade would repeat, lose or wake something. Keep the value, or migrate what is stored.
"""

import json

import pytest

from released import formats
from released.world import World
from rig.checkout import PROJECT

RELEASED = json.loads((PROJECT / "tests/released/formats.json").read_text())


@pytest.fixture
def watching(desk, hub, tmp_path):
    with World(tmp_path, hub) as outside:
        formats.watch(desk, outside)
        yield desk


def test_an_action_that_was_started_is_still_known(desk):
    assert formats.started_actions(desk) == RELEASED["started actions"]


def test_no_item_is_news_again_and_no_waiting_action_is_held(watching):
    assert formats.sensor_items(watching) == RELEASED["sensor items"]
    assert formats.target_digests(watching) == RELEASED["target digests"]


def test_a_source_that_roles_share_keeps_its_record():
    assert formats.shared_sources() == RELEASED["shared sources"]


def test_a_schedule_keeps_its_slots():
    assert formats.slot_keys() == RELEASED["slot keys"]


def test_a_trouble_is_not_told_again():
    assert formats.trouble_gists() == RELEASED["trouble gists"]


def test_a_rate_keeps_its_reservations():
    assert formats.rate_keys() == RELEASED["rate keys"]


def test_a_half_sent_message_goes_on_at_the_same_word():
    assert formats.message_parts() == RELEASED["message parts"]


def test_an_action_file_reads_as_it_was_written():
    """A file that differs from its rendering counts as edited by the owner."""
    assert formats.action_files() == RELEASED["action files"]
    assert formats.arguments_in(RELEASED["action files"]) == [action["arguments"] for action in formats.ACTIONS]


def test_a_stored_attachment_keeps_its_ref(desk):
    assert formats.attachment_ref(desk) == RELEASED["attachment ref"]


def test_pull_requests_and_issues_keep_their_names(hosted):
    assert formats.names_on_github(hosted) == RELEASED["names on GitHub"]
