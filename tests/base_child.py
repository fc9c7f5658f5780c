# SPDX-License-Identifier: Apache-2.0
"""Tests on the real base class, with stub clients. test_base.py runs them in a child process.

Tempest itself lends and takes back the account. Each class prints what was deleted, and when.
"""

import json
import os
import signal
import sys
import threading
import unittest
from unittest import mock

import testtools
from tempest.lib import exceptions

from tests import cloud_stubs
from unaddressed_tempest_plugin.guest.vm import MissingTool
from unaddressed_tempest_plugin.tests import base
from unaddressed_tempest_plugin.traffic.diagnosis import TrafficError


def say(*words):
    print(*words, file=sys.stderr, flush=True)


class Stubbed(base.ServerTest):
    @staticmethod
    def client_manager(credentials):
        stub = cloud_stubs.clients()
        cloud_stubs.active(stub)
        stub.credentials = credentials
        stub.image_client_v2.show_image.return_value = {}
        listed = {"extensions": [{"alias": "ip_allocation"}]}
        stub.network_extensions_client.list_extensions.return_value = listed
        stub.networks_client.delete_resource.side_effect = lambda uri: say("deleted", uri)
        return stub

    def use_shared(self):
        say("using", self.shared(network).id)


def network(cloud):
    return cloud.network("net1")


class Sharing(Stubbed):
    def test_1_passes(self):
        self.use_shared()

    def test_2_skips(self):
        self.use_shared()
        self.skipTest("no tool")

    def test_3_fails(self):
        self.use_shared()
        self.fail("wrong")

    def test_4_skips_while_it_builds(self):
        self.shared(lambda cloud: (network(cloud), self.skipTest("no tool")))

    def test_5_cannot_reset_a_guest(self):
        self.use_shared()
        guest = self.shared(lambda cloud: cloud.server("one")).guest = mock.Mock()
        guest.reset.side_effect = guest.state.side_effect = OSError("no SSH")

    def test_6_passes(self):
        self.use_shared()


class LackingATool(Stubbed):
    def test_1_lacks_it(self):
        self.use_shared()
        raise MissingTool("middle", "its image has no socat")

    def test_2_lacks_it_while_it_builds(self):
        self.use_shared()
        self.shared(mock.Mock(side_effect=MissingTool("middle", "its image has no socat")))

    def test_3_passes(self):
        self.use_shared()


class LosingTraffic(Stubbed):
    harmless_errors = (TrafficError,)

    def test_1_loses(self):
        self.use_shared()
        raise TrafficError("Lost on net1")

    def test_2_loses_and_cannot_reset_a_guest(self):
        self.use_shared()
        guest = self.shared(lambda cloud: cloud.server("one")).guest = mock.Mock()
        guest.reset.side_effect = guest.state.side_effect = OSError("no SSH")
        raise TrafficError("Lost on net1")

    def test_3_passes(self):
        self.use_shared()


class Failing(Stubbed):
    def test_api_call(self):
        server = self.cloud.server("middle", self.cloud.network("net1").unaddressed_port())
        server.address = self.cloud.management.address(self.cloud.management.port())
        server.request_id = "req-boot"
        server.wait("ACTIVE")
        self.cloud.management.key.save("expected-key")
        answer = {"x-openstack-request-id": "req-failed", "status": "500"}
        raise RuntimeError("wrapped") from exceptions.ServerFault("oops", resp=answer)


class OnlyAServer(Stubbed):
    def test_fails(self):
        self.cloud.server("one")
        self.fail("wrong")


class Unexplained(Stubbed):
    def explain(self, error):
        raise KeyError("a bug in a control")

    def test_1_fails(self):
        self.fail("wrong")

    def test_2_passes(self):
        self.cloud.network("net1")


class Passing(Stubbed):
    def test_passes(self):
        self.cloud.network("net1")


class Waiting(Stubbed):
    def test_1_waits(self):
        self.use_shared()
        self.cloud.network("net2")
        say("waiting")
        threading.Event().wait(60)

    def test_2_must_not_start(self):
        say("went on")


class SignalInRequest(Stubbed):
    def test_creates(self):
        client = self.os_primary.networks_client
        create, delete = client.create_resource.side_effect, client.delete_resource.side_effect
        client.create_resource.side_effect = lambda *args: signal_then(create, *args)
        client.delete_resource.side_effect = lambda *args: signal_then(delete, *args)
        self.cloud.network("net1")
        say("went on")


class SignalInSetUp(Passing):
    @classmethod
    def setup_clients(cls):
        signal_then(super().setup_clients)


class FailingInSetUp(Passing):
    @classmethod
    def resource_setup(cls):
        raise exceptions.ServerFault("oops")


def signal_then(call, *args):
    os.kill(os.getpid(), signal.SIGINT)
    return call(*args)


def main(names):
    """Prints each test's status and attachments as a line of JSON."""

    def show(test):
        details = {name: each.as_text() for name, each in test["details"].items()}
        print(json.dumps({"id": test["id"], "status": test["status"], **details}), flush=True)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & may have it ignored
    result = testtools.ExtendedToStreamDecorator(testtools.StreamToDict(show))
    load = unittest.defaultTestLoader.loadTestsFromTestCase
    result.startTestRun()
    unittest.TestSuite(load(globals()[name]) for name in names).run(result)


if __name__ == "__main__":
    main(sys.argv[1:])
