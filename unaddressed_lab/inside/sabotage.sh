# SPDX-License-Identifier: Apache-2.0
# What a fault's `path` script can use.
#
# For each PORT of FIRST, LEFT, RIGHT and THIRD: $PORT is its tap, and there are $PORT_ID,
# $PORT_MAC, $PORT_IP, $PORT_HOST, $PORT_NETWORK and $PORT_ALIAS, which is the
# last address but one of its subnet. A trunk's subport has its parent's tap and host.
set -eu
COOKIE=0xfa17

value() { eval "echo \"\$$1\""; }

has_ovs() { [ -d /run/openvswitch ]; }

# in_switch TEXT: with each tap named as Open vSwitch knows it. Hybrid plugging gives it a veth.
in_switch() {
    prefix=tap
    ! grep -qs iptables_hybrid /etc/neutron/agent.ini || prefix=qvo
    echo "$1" | sed "s/\\btap/$prefix/g"
}

# on_host HOST COMMAND...
on_host() {
    pid=$(cat "/run/$1.pid" 2>/dev/null || echo 1)
    shift
    nsenter --net --mount --target "$pid" "$@"
}

# on PORT COMMAND...: on that port's host.
on() {
    host=$(value "$1_HOST")
    shift
    on_host "$host" "$@"
}

# egress HOST DEVICE RULE...
egress() {
    host=$1 device=$2
    shift 2
    on_host "$host" nft "add table netdev fault;
        add chain netdev fault $device { type filter hook egress device $device priority 0; };
        add rule netdev fault $device $*"
}

# into PORT RULE...: an nftables rule on the frames that go to the guest.
into() {
    port=$1
    shift
    egress "$(value "${port}_HOST")" "$(value "$port")" "$@"
}

# from PORT MATCH ACTIONS: a flow on the frames that come from the guest. An nftables ingress
# chain would do nothing, since Open vSwitch reads the frame first.
from() {
    on "$1" ovs-ofctl add-flow br-int \
        "$(in_switch "cookie=$COOKIE,table=0,priority=65535,in_port=$(value "$1"),$2,actions=$3")"
}

# shortcut SENDER RECEIVER FACING MATCH: deliver as if the middle VM's port FACING had NATed it.
shortcut() {
    from "$1" "$4" "mod_dl_src:$(value "$3_MAC"),mod_dl_dst:$(value "$2_MAC"),\
        mod_nw_src:$(value "$3_ALIAS"),mod_nw_dst:$(value "$2_IP"),dec_ttl,output:$(value "$2")"
}

# untunnel MAC: drop the tunnelled frames from it. Geneve has 8 bytes of options here.
untunnel() {
    inner=0x$(echo "$1" | tr -d :)
    for each in /lab/hosts/*; do
        egress "${each##*/}" tunnel udp dport 4789 @th,176,48 "$inner" drop
        egress "${each##*/}" tunnel udp dport 6081 @th,240,48 "$inner" drop
    done
}

# untunnel_data: drop the IPv4 and ARP of net1's and net2's ranges in Geneve, from any port.
untunnel_data() {
    for each in /lab/hosts/*; do
        for source in 0xc00002 0xc63364; do
            egress "${each##*/}" tunnel udp dport 6081 @th,288,16 0x0800 @th,400,24 $source drop
            egress "${each##*/}" tunnel udp dport 6081 @th,288,16 0x0806 @th,496,24 $source drop
        done
    done
}

# has_moved PORT: whether it is on another host than when this was first asked.
has_moved() {
    first_host=/run/$(value "$1_ID")
    [ -e "$first_host" ] || value "$1_HOST" >"$first_host"
    ! grep -qx "$(value "$1_HOST")" "$first_host"
}

# bystanders PORT: the taps of the other unaddressed ports of VMs on its network.
bystanders() {
    mariadb -N neutron -e "SELECT CONCAT('tap', LEFT(id, 11)) FROM ports
        WHERE network_id = '$(value "$1_NETWORK")' AND id != '$(value "$1_ID")'
        AND device_owner LIKE 'compute:%' AND id NOT IN (SELECT port_id FROM ipallocations)"
}

# belongs_to PORT WORD: whether its server has that word in its name.
belongs_to() {
    server=$(mariadb -N neutron -e "SELECT device_id FROM ports WHERE id = '$(value "$1_ID")'")
    mariadb -N nova -e "SELECT display_name FROM instances WHERE uuid = '$server'" | grep -q "$2"
}

neutron() {
    . /etc/lab.env
    python -c "import openstack; openstack.connect().network.$1"
}

# plug PORT ID PORT ID: say which Neutron port each of two taps is.
plug() {
    on "$1" ovs-vsctl set interface "$(in_switch "$(value "$1")")" "external_ids:iface-id=$2" \
        -- set interface "$(in_switch "$(value "$3")")" "external_ids:iface-id=$4"
}

# advertise PORT PREFIX: send it router advertisements of a /64, until the fault is cleared.
advertise() {
    on "$1" python /lab/inside/advertise.py "$(value "$1")" "$2" &
}

# when_closed PORT COMMAND...: run it once the port's security groups have no ingress rule.
when_closed() {
    query="SELECT r.id FROM securitygrouprules r JOIN securitygroupportbindings USING (security_group_id)
        WHERE port_id = '$(value "$1_ID")' AND direction = 'ingress'"
    shift
    { while [ -n "$(mariadb -N neutron -e "$query")" ]; do sleep 0.05; done; "$@"; } &
}

# at EVENT COMMAND...: have it run, with this line's variables, at `clear` or at `maintenance`.
at() {
    folder=/run/at-$1
    shift
    mkdir -p "$folder"
    {
        export -p
        echo ". /lab/inside/sabotage.sh"
        printf '"%s" ' "$@"
    } >"$(mktemp "$folder/XXXXXX")"
}

# announce EVENT: run what `at` was given for it.
announce() {
    for script in "/run/at-$1"/*; do
        [ ! -e "$script" ] || sh "$script" || :  # its port may be gone
    done
}

# switch PORT OVN-NBCTL-VERB COLUMN VALUE...: change the OVN switch of that port's network.
switch() {
    name=neutron-$(value "$1_NETWORK") verb=$2
    shift 2
    ovn-nbctl --wait=hv "$verb" Logical_Switch "$name" "$@"
}

# drop_group add|remove PORT: OVN's group of the ports whose security is on.
drop_group() {
    ovn-nbctl "$1" Port_Group neutron_pg_drop ports "$(ovn-nbctl get Logical_Switch_Port "$(value "$2_ID")" _uuid)"
}

# at_balancer once|always METHOD PATH-PATTERN RULE...: an HAProxy rule for the requests that match.
at_balancer() {
    touch /run/balancer/rules
    name=fault$(wc -l </run/balancer/rules) times=$1
    match="{ method $2 } { path_reg $3 } !{ var(proc.$name) -m found }"
    shift 3
    {
        echo "http-request set-var(txn.$name) bool(1) if $match"
        [ "$times" = always ] || echo "http-request set-var(proc.$name) bool(1) if $match"
        echo "$* if { var(txn.$name) -m found }"
    } >>/run/balancer/rules
}

# answer once|always METHOD PATH-PATTERN STATUS [hdr NAME VALUE]: with the balancer's own page.
answer() {
    times=$1 method=$2 pattern=$3 status=$4
    shift 4
    at_balancer "$times" "$method" "$pattern" http-request return status "$status" \
        content-type text/html string "'<html><h1>$status</h1></html>'" "$@"
}

# patch_all FILE SED-SCRIPT
patch_all() {
    for each in /lab/hosts/*; do
        on_host "${each##*/}" sh /lab/inside/patch.sh "$1" "$2" >/run/patched
    done
}

# Takes away every flow, rule and patch.
mend() {
    announce clear
    rm -rf /run/at-* /run/balancer/rules /run/balancer/certificate.pem
    echo "add table inet fault; delete table inet fault" | nft -f -
    for each in /lab/hosts/*; do
        ! has_ovs || on_host "${each##*/}" ovs-ofctl del-flows br-int "cookie=$COOKIE/-1"
        on_host "${each##*/}" nft "add table netdev fault; delete table netdev fault"
        [ ! -s /run/patched ] || on_host "${each##*/}" umount "$(cat /run/patched)"
    done
    rm -f /run/patched
}
