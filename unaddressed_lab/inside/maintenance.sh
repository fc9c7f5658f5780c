# Restarts the switch agent on each host, and ends when each is at work again: maintenance.sh AGENT.
. /lab/inside/sabotage.sh

cleanings() { grep -c "Cleaning stale br-tun flows" "/lab/logs/$1.log" || :; }

for log in "/lab/logs/$1"*.log; do
    name=$(basename "$log" .log)
    before=$(cleanings "$name")
    supervisorctl -c /lab/supervisord.conf restart "$name"
    if [ "$1" = ovn-controller ]; then
        ovn-nbctl --wait=hv sync
    else  # its last step is to delete the flows of its last run
        until [ "$(cleanings "$name")" != "$before" ]; do sleep 0.3; done
    fi
done
announce maintenance
