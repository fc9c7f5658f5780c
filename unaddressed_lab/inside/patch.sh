# SPDX-License-Identifier: Apache-2.0
# Changes one source file of OpenStack, until it is unmounted: patch.sh FILE SED-SCRIPT.
# A service takes the change when it next starts. Prints the path that was mounted on.
set -eu
file=$(echo /opt/openstack/lib/python3*/site-packages)/$1
copy=$(mktemp /run/patch.XXXXXX)
sed -E "$2" "$file" >"$copy"
if cmp -s "$file" "$copy"; then
    echo "$2 changes nothing in $file" >&2
    exit 1
fi
mount --bind "$copy" "$file"
echo "$file"
