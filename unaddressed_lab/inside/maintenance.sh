# SPDX-License-Identifier: Apache-2.0
# Restarts the switch agent on each host, and ends when each is at work again: maintenance.sh AGENT.
. /lab/inside/sabotage.sh
agent=$1

# logged TEXT: whether the agent has logged it since the restart.
logged() { tail -n "+$((old_lines + 1))" "/lab/logs/$service.log" | grep -q "$1"; }

await_neutron_agent() {
    until logged "iteration:0 completed"; do sleep 0.3; done
    has_ovs || return 0
    on_host "$host" ovs-vsctl list-ports br-int | grep -Eq '^(tap|qvo)' || return 0
    # It deletes the flows of its last run only when a port next changes.
    on_host "$host" ovs-vsctl add-port br-int nudge -- set interface nudge type=internal
    until logged "Cleaning stale br-tun flows"; do sleep 0.3; done
    on_host "$host" ovs-vsctl del-port nudge
}

for folder in /lab/hosts/*; do
    host=${folder##*/}
    service=$agent.$host
    service=${service%.host1}
    old_lines=$(wc -l <"/lab/logs/$service.log")
    supervisorctl -c /lab/supervisord.conf restart "$service"
    if [ "$agent" = ovn-controller ]; then ovn-nbctl --wait=hv sync; else await_neutron_agent; fi
done
announce maintenance
