# SPDX-License-Identifier: Apache-2.0
import netns
import pytest

from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.traffic.checker import Checker


@pytest.fixture
def make_world(tmp_path, request):
    def make(*args, **kwargs):
        world = netns.World(tmp_path, *args, **kwargs)
        request.addfinalizer(world.close)
        return world

    return make


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def traffic():
    return Checker(Record(), lambda port: port.id, timeout=0, patience=0.4)
