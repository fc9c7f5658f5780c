#!/bin/bash
set -eu

listens() { (: <"/dev/tcp/$1/$2"); }
answers() {
    local status
    { printf 'GET / HTTP/1.0\r\nHost: lab\r\n\r\n' >&0 && read -r status; } <>"/dev/tcp/$1/$2" &&
        [[ $status == HTTP/1.?\ [23]* ]]
}

for name in {{ service.after | join(" ") }}; do
    until [ -e "/lab/ready/$name" ]; do sleep 0.3; done
done
{% if service.host != hosts[0] %}
[ "$(uname -n)" = {{ service.host.name }} ] ||
    exec nsenter --net --mount --uts --target "$(cat /run/{{ service.host.name }}.pid)" "$0"
{% endif %}

{% if service.once %}
{{ service.once }}
touch /lab/ready/{{ service.name }}
{% else %}
rm -f /lab/ready/{{ service.name }}
( {
    until {{ service.ready }}; do sleep 0.3; done 2>/dev/null
    touch /lab/ready/{{ service.name }}
} & )
exec {{ service.run }}
{% endif %}
