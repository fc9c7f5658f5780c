# SPDX-License-Identifier: Apache-2.0
# Runs HAProxy with any fault's rules: balancer.sh ADDRESS. Its first start makes the private CA.
set -eu
mkdir -p /run/balancer
cd /run/balancer

# certificate NAME OPTION...: writes NAME.crt and NAME.key, and both in NAME.pem.
certificate() {
    name=$1
    shift
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
        -subj "/CN=unaddressed-lab $name" -keyout "$name.key" -out "$name.crt" "$@"
    cat "$name.crt" "$name.key" >"$name.pem"
}

if [ ! -e /lab/ca.pem ]; then
    ip address add "$1/32" dev lo
    certificate ca -addext keyUsage=keyCertSign
    certificate right -addext "subjectAltName=IP:$1" -addext basicConstraints=CA:FALSE \
        -CA ca.crt -CAkey ca.key
    certificate wrong -addext "subjectAltName=IP:$1"
    cp ca.crt /lab/ca.pem
fi
[ -e certificate.pem ] || ln -s right.pem certificate.pem
touch rules
sed "/A fault's rules go here/r rules" /etc/haproxy/haproxy.cfg >haproxy.cfg
exec haproxy -db -f haproxy.cfg
