# SPDX-License-Identifier: Apache-2.0
from unaddressed_tempest_plugin.claims import checks, declare
from unaddressed_tempest_plugin.cloud.cloud import Image, Vm
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.transfer import Transfer

SET_UP = """#!/bin/sh
up() {{
    nic=$(grep -l $1 /sys/class/net/*/address | cut -d/ -f5)
    ip address add $2/24 dev $nic; ip link set $nic mtu {left.mtu} up
}}
up {left.mac} {gateways[0]}; up {right.mac} {gateways[1]}
iptables -A FORWARD -p tcp --dport 23 -j DROP
echo 1 >/proc/sys/net/ipv4/ip_forward
"""


class FirewallTest(ScenarioTest):
    @checks(declare("firewall-1", "Our firewall passes HTTPS and blocks Telnet"))
    def test_https_passes_and_telnet_does_not(self) -> None:
        net1, net2 = self.cloud.own_network("net1"), self.cloud.own_network("net2")
        near, far = net1.port(), net2.port()
        left, right = net1.unaddressed_port(), net2.unaddressed_port()
        gateways = net1.spare_address(), net2.spare_address()
        # Put your own image's id here. With no user named, nobody logs in to it.
        image = Image(self.settings.forwarder.id, self.settings.forwarder.flavor)
        script = SET_UP.format(left=left, right=right, gateways=gateways).encode()
        _, first, third = self.cloud.boot(
            Vm("firewall", [left, right], image=image, user_data=script),
            Vm("first", [near]),
            Vm("third", [far]),
        )
        client, server = Nic(first.guest, near), Nic(third.guest, far)
        client.route(server.ip, via=gateways[0])
        server.route(client.ip, via=gateways[1])

        flows = [Flow.through(client, "firewall", server)]
        self.traffic.delivered("HTTPS", flows, [Transfer("tcp", 65536, port=443)])
        self.traffic.silent("to the Telnet port", flows, Transfer("tcp", 1000, port=23))
