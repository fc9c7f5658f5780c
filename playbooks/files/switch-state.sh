#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Write what Open vSwitch and OVN hold to the file $1. Each node has only some of these
# programs and databases, so a command that fails is noted and the rest still run.
set -u
exec >"${1:?usage: switch-state.sh FILE}" 2>&1 || exit

function show {
    echo "### $*"
    timeout 20 "$@" || echo "(exit code $?)"
}

show ovs-vsctl show
# This ties each Neutron port's id to its number in the flows.
show ovs-vsctl --columns=name,ofport,link_state,error,external_ids,statistics list Interface
show ovs-appctl dpif/show
for bridge in $(timeout 20 ovs-vsctl list-br); do
    # The OVS agent and OVN allow different versions of OpenFlow on their bridges.
    show ovs-ofctl --protocols=OpenFlow10,OpenFlow13,OpenFlow15 dump-flows "$bridge"
    show ovs-appctl fdb/show "$bridge"
done
show ovn-nbctl show
show ovn-sbctl show
show ovn-sbctl list Port_Binding
show ovn-sbctl list FDB
show ovn-sbctl lflow-list
