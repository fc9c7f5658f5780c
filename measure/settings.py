# SPDX-License-Identifier: Apache-2.0
"""Tries the setting that changes each known defect that is a default. Arguments choose defects.

The defect's test must meet it on the stock lab, and pass once the setting is made.
"""

import sys
from typing import NamedTuple

from measure import harness
from unaddressed_lab.shape import Shape

# The maintenance worker gives the setting to the networks that are there already.
LEARN_FDB = """set -e
echo localnet_learn_fdb = true >>/etc/neutron/plugins/ml2/ml2_conf.ini
supervisorctl -c /lab/supervisord.conf restart neutron-ovn-maintenance
port=$(ovn-nbctl --bare --columns=name find logical_switch_port type=localnet)
ovn-nbctl --timeout=120 wait-until logical_switch_port "$port" options:localnet_learn_fdb=true
"""


class Setting(NamedTuple):
    shape: Shape
    test: str
    script: str


SETTINGS = {
    "secured-neighbour-drops-replies": Setting(
        Shape(),
        "test_lone_replies_beside_a_secured_port",
        "ovn-nbctl --wait=hv set NB_Global . options:use_ct_inv_match=false",
    ),
    "provider-unicast-is-flooded": Setting(
        Shape(),
        "OperatorTest.test_a_bystander",
        LEARN_FDB,
    ),
    "link-control-dropped": Setting(
        Shape("ovs"),
        "test_link_control_protocols",
        "ovs-vsctl set bridge br-int other_config:forward-bpdu=true",
    ),
}


def changes_it(defect: str) -> bool:
    shape, test, script = SETTINGS[defect]
    harness.require_room()  # the setting would stay in a lab that is up
    with harness.lab_of(shape) as lab:
        (before,) = harness.run(lab, test).results
        lab.inside(script)
        report = harness.run(lab, test)
    print(f"{defect}: {before.status}, and with the setting {report.tally}")
    print(harness.why(report), end="", flush=True)
    return before.record.defect == defect and harness.passed(report, test)


if __name__ == "__main__":
    results = [changes_it(name) for name in harness.chosen(sys.argv[1:], SETTINGS)]
    sys.exit(not all(results))
