# SPDX-License-Identifier: Apache-2.0
"""A worker that runs another plugin's test, then loads and runs ours, and then that test again.

test_worker.py runs it against its server on loopback. It writes a subunit stream.
"""

import importlib
import json
import logging
import os
import pkgutil
import signal
import sys
import unittest

import subunit.test_results
import testtools
from tempest import config, test
from tempest.lib.common import http, rest_client
from tempest.lib.services.compute import base_compute_client
from testtools import content


def state_of_the_process(client):
    loggers = {"root": logging.root, **logging.root.manager.loggerDict}
    changed = {
        name: [each.level, each.propagate, each.disabled, each.filters, len(each.handlers)]
        for name, each in loggers.items()
        if isinstance(each, logging.Logger)
    }
    shared = rest_client.RestClient, http.ClosingHttp, test.BaseTestCase.client_manager
    return {
        "loggers": {k: v for k, v in changed.items() if v != [0, True, False, [], 0]},
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": dict(os.environ),
        "classes": [vars(each) for each in shared],
        "client": [sorted(vars(client)), sorted(vars(client.http_obj))],
        "microversion": base_compute_client.COMPUTE_MICROVERSION,
    }


class Theirs(test.BaseTestCase):
    credentials = ("primary",)

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if config.CONF.auth.use_dynamic_credentials:
            raise cls.skipException("the server knows too little for Tempest's own accounts")

    def test_it(self):
        client = self.os_primary.networks_client
        client.create_network(name="theirs", user_data="for all to see")
        state = json.dumps(state_of_the_process(client), default=repr)
        self.addDetail("state", content.text_content(state))


def ours():
    from unaddressed_tempest_plugin import tests
    from unaddressed_tempest_plugin.tests import base

    for module in pkgutil.walk_packages(tests.__path__, f"{tests.__name__}."):
        importlib.import_module(module.name)

    def network(cloud):
        return cloud.neutron.create("network", user_data="s3cret")

    class Updating(base.Test):
        def test_it(self):
            self.shared(network)
            port = self.neutron.create("port", mac_address="m", fixed_ips=[{"ip_address": "a"}])
            self.neutron.update("port", port["id"], name="new")

    class Failing(base.Test):
        def test_1(self):
            network(self.cloud)
            self.fail("wrong")

        test_2 = test_1

        def test_3(self):
            network(self.cloud)

    return locals()[sys.argv[1]]


if __name__ == "__main__":
    stream = testtools.ExtendedToStreamDecorator(subunit.StreamResultToBytes(sys.stdout.buffer))
    result = subunit.test_results.AutoTimingTestResultDecorator(stream)  # as in stestr's worker
    result.startTestRun()
    for load in (lambda: Theirs), ours, (lambda: Theirs):
        result._previousTestClass = None
        unittest.defaultTestLoader.loadTestsFromTestCase(load()).run(result)
