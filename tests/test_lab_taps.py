# SPDX-License-Identifier: Apache-2.0
"""Which taps the lab takes out of an older switch's data path."""

import subprocess
from pathlib import Path

import unaddressed_lab

SCRIPT = Path(unaddressed_lab.__file__).parent / "inside/taps-gone.sh"
# As `ip -oneline monitor link` prints them.
LINK = "<BROADCAST,MULTICAST> mtu 1500 state DOWN \\    link/ether 02:00:00:00:00:01"
EVENTS = f"""\
2: tapnew: {LINK}
Deleted 3: tapmoved: {LINK} new-netnsid 0 new-ifindex 3
Deleted 4: veth0: {LINK}
Deleted 5: tapgone: {LINK}
"""


def test_only_a_tap_that_is_gone_leaves_the_data_path():
    stand_ins = "ip() { cat; }; alias ovs-appctl=echo ovs-vsctl=true\n"
    said = subprocess.check_output(
        ["sh", "-c", stand_ins + SCRIPT.read_text()], input=EVENTS, text=True
    )
    assert said == "dpctl/del-if netdev@ovs-netdev tapgone\n"
