# SPDX-License-Identifier: Apache-2.0
# Installs checkouts into the state's copy of OpenStack: install-sources.sh ROOTFS STATE NAME==PIN...
# It runs in a mount namespace of its own, with the host's network. See changes.py.
set -eu
root=$1 state=$2
shift 2

mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --bind "$state/openstack" "$root/opt/openstack"
mount --bind "$state/changes" "$root/lab"
mount --bind /etc/resolv.conf "$root/etc/resolv.conf"
mount -t tmpfs tmpfs "$root/tmp"
mount -t proc proc "$root/proc"

exec chroot "$root" sh -s "$@" <<'END'
set -eu
cd /tmp
unset SSL_CERT_DIR PYTHONPATH
export PATH=/usr/sbin:/usr/bin HOME=/tmp TMPDIR=/tmp SSL_CERT_FILE=/lab/ca.pem
export UV_CACHE_DIR=/tmp/uv-cache UV_LINK_MODE=copy UV_PYTHON=/opt/openstack/bin/python

grep -E '^(pbr|setuptools)==' /lab/pins.txt >build-pins.txt
for pin; do
    name=${pin%==*} version=${pin#*==}
    cp -a "/lab/trees/$name" "$name"
    # It has no git history here to take a version from, so it keeps the pinned one.
    PBR_VERSION=$version SETUPTOOLS_SCM_PRETEND_VERSION=$version /lab/uv build --quiet --wheel \
        --build-constraints build-pins.txt --out-dir wheels "./$name" </dev/null
    /lab/uv pip uninstall --quiet "$name"
done

# The overrides let a checkout stand for whatever version another project asks of it. The other
# projects are named without their pins: each stays as it is, unless a checkout needs a newer one.
ls /tmp/wheels/*.whl >overrides.txt
sed 's/==.*//' /lab/pins.txt >names.txt
/lab/uv pip install --overrides overrides.txt -r overrides.txt -r names.txt </dev/null
END
