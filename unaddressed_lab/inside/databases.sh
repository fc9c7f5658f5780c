# SPDX-License-Identifier: Apache-2.0
# Makes the databases and keys that every `up` starts from a copy of.
set -eu
. /etc/lab.env

mariadb-install-db --skip-test-db
mariadbd &
server=$!
timeout 120 sh -ec "until mariadb-admin ping; do kill -0 $server; sleep 0.3; done"
for name in keystone glance placement neutron nova_api nova_cell0 nova; do
    mariadb -e "CREATE DATABASE $name CHARACTER SET utf8"
done

(
    neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade head
    glance-manage db_sync
    placement-manage db sync
    ssh-keygen -q -t ed25519 -N "" -f /var/lib/ssh-key
) &
others=$!
keystone-manage db_sync
keystone-manage fernet_setup --keystone-user root --keystone-group root
keystone-manage bootstrap --bootstrap-password "$OS_PASSWORD" \
    --bootstrap-region-id "$OS_REGION_NAME" --bootstrap-internal-url "$OS_AUTH_URL"
nova-manage api_db sync
nova-manage cell_v2 map_cell0
nova-manage cell_v2 create_cell --name cell1
nova-manage db sync
wait $others

mariadb-admin shutdown
wait $server
