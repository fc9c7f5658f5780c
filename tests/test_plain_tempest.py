# SPDX-License-Identifier: Apache-2.0
"""Under plain `tempest run`, an error of the cloud's fails the test, and nothing is left."""

import pytest
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import api
from unaddressed_tempest_plugin.cloud.deletion import Deletions


def clean_up(*errors):
    """A step that meets these errors, and then works."""
    left, deletions = list(errors), Deletions(30)

    def step():
        if left:
            raise left.pop()

    deletions.add("port", step)
    deletions.run()


@pytest.mark.parametrize("error", [exceptions.ServerFault("oops"), api.NoAnswer("oops")])
def test_cleanup_tries_again_and_still_reports_the_error(pauses, error):
    with pytest.raises(causes.Stopped, match=r"(?s)oops.*A later try deleted it"):
        clean_up(error, error)
    assert len(api.retries) == 2
    clean_up()  # it is reported once


def test_under_run_it_is_only_recorded(pauses, under_run):
    clean_up(exceptions.ServerFault("oops"))
    assert len(api.retries) == 1


def test_a_resource_that_is_still_in_use_is_no_error(pauses):
    clean_up(exceptions.Conflict("in use"))
    assert len(api.retries) == 1


def test_a_request_with_no_answer_fails_once_what_it_made_can_be_deleted(pauses):
    events = []

    def send():
        events.append("sent")
        raise api.NoAnswer("504")

    def find():
        events.append("found")
        return "late"

    with pytest.raises(api.NoAnswer):
        api.create_once("it", send, find, lambda: events.append("to be deleted"))
    assert events == ["sent", "to be deleted", "found"]
