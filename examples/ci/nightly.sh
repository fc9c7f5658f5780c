#!/bin/sh
# Keeps each night's report, and lists what changed since the last pass or fail.
# Give it a project of its own, since `cleanup` also deletes what --keep-on-failure kept.
# To cancel it, signal its process group.
export OS_CLOUD=mycloud
mkdir -p history
new=history/$(date +%Y%m%d-%H%M%S)
set --
[ -e history/last.json ] && set -- --against history/last.json

unaddressed-tempest cleanup --yes  # what a killed run left
trap 'unaddressed-tempest cleanup --yes' EXIT
trap 'exit 2' HUP INT TERM
unaddressed-tempest run --image debian-12 --require appliance \
    --json "$new.json" --html "$new.html" "$@"
code=$?
[ $code -le 1 ] && cp "$new.json" history/last.json
exit $code
