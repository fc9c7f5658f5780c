# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# DevStack sources this once for each phase, under errexit. See docs/devstack.rst.

UNADDRESSED_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
UNADDRESSED_DATA=$DATA_DIR/unaddressed

function unaddressed_check_segments {
    if ! is_service_enabled neutron-segments; then
        die "$LINENO" "Nova refuses unaddressed ports without Neutron's segments plugin:" \
            "remove 'disable_service neutron-segments' from local.conf"
    fi
}

function unaddressed_check_settings {
    local name
    for name in UNADDRESSED_RAM_MB UNADDRESSED_DISK_GB; do
        if [[ ! ${!name} =~ ^[1-9][0-9]{0,6}$ ]]; then
            die "$LINENO" "$name is '${!name}': set it to a whole number above 0, with no unit"
        fi
    done
    if [[ ! $UNADDRESSED_SSH_USER =~ ^[A-Za-z_][A-Za-z0-9_.-]*$ ]]; then
        die "$LINENO" "UNADDRESSED_SSH_USER is '$UNADDRESSED_SSH_USER':" \
            "set it to the name of the image's login user"
    fi
    if [[ -z $UNADDRESSED_IMAGE_URL ]]; then
        if [[ $UNADDRESSED_SSH_USER != tiny ]]; then
            die "$LINENO" "UNADDRESSED_SSH_USER is '$UNADDRESSED_SSH_USER', but the built" \
                "image's user is tiny: unset it, or set UNADDRESSED_IMAGE_URL to your image"
        fi
        if ! is_ubuntu || [[ $(uname -m) != x86_64 ]]; then
            die "$LINENO" "The guest image is built only on Debian or Ubuntu for x86_64:" \
                "set UNADDRESSED_IMAGE_URL to a ready image"
        fi
    elif [[ ! $UNADDRESSED_IMAGE_URL =~ ^(https?://|file:///)[^[:space:]]*[^[:space:]/]$ ]]; then
        die "$LINENO" "UNADDRESSED_IMAGE_URL is '$UNADDRESSED_IMAGE_URL': set it to a file's" \
            "http://, https:// or file:/// URL with no spaces, or unset it to build the image"
    fi
}

# Sets UNADDRESSED_IMAGE_FILE.
function unaddressed_build_image {
    local venv=$UNADDRESSED_DATA/venv
    UNADDRESSED_IMAGE_FILE=$UNADDRESSED_DATA/forwarder.qcow2

    if [[ ${OFFLINE:-} == True ]]; then
        if [[ ! -s $UNADDRESSED_IMAGE_FILE ]]; then
            die "$LINENO" "OFFLINE is True and no guest image was built yet: stack once" \
                "with OFFLINE=False, or set UNADDRESSED_IMAGE_URL to a file:/// URL"
        fi
        return 0
    fi

    install_package debian-archive-keyring mmdebstrap qemu-utils
    # Its own environment, so that these libraries cannot disturb the services'. The builder runs
    # from the checkout, since installing it would bring an unconstrained Tempest.
    mkdir -p "$UNADDRESSED_DATA"
    "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/pip" install Jinja2 psutil uv
    sudo env \
        http_proxy="${http_proxy:-}" https_proxy="${https_proxy:-}" no_proxy="${no_proxy:-}" \
        PYTHONPATH="$UNADDRESSED_DIR" \
        UNADDRESSED_LAB_CACHE="$UNADDRESSED_DATA/cache" \
        UNADDRESSED_LAB_MIRROR="$UNADDRESSED_LAB_MIRROR" \
        "$venv/bin/python" -B -m unaddressed_lab image -o "$UNADDRESSED_IMAGE_FILE" ||
        die "$LINENO" "The guest image did not build, for the reason above: try another Debian" \
            "mirror in UNADDRESSED_LAB_MIRROR, or set UNADDRESSED_IMAGE_URL to a ready image"
    sudo chown "$STACK_USER" "$UNADDRESSED_IMAGE_FILE"
}

# Sets UNADDRESSED_IMAGE_FILE.
function unaddressed_download_image {
    UNADDRESSED_IMAGE_FILE=$(get_extra_file "$UNADDRESSED_IMAGE_URL") ||
        die "$LINENO" "Cannot download UNADDRESSED_IMAGE_URL ($UNADDRESSED_IMAGE_URL):" \
            "correct it, or unset it to build the image"
    # DevStack keeps what a failed download left, and offers it the next time.
    if ! cmp --silent --bytes=4 "$UNADDRESSED_IMAGE_FILE" <(printf 'QFI\xfb'); then
        die "$LINENO" "$UNADDRESSED_IMAGE_FILE is missing, unreadable or not qcow2: set" \
            "UNADDRESSED_IMAGE_URL to a qcow2 image, and delete any failed download"
    fi
}

function unaddressed_add_to_tempest {
    # DevStack installs this list into Tempest's own environment. It spells "empty" as 0.
    if [[ ${TEMPEST_PLUGINS:-0} == 0 ]]; then
        TEMPEST_PLUGINS=$UNADDRESSED_DIR
    elif [[ " $TEMPEST_PLUGINS " != *" $UNADDRESSED_DIR "* ]]; then
        TEMPEST_PLUGINS+=" $UNADDRESSED_DIR"
    fi
}

# DevStack tells Tempest which extensions Neutron has: those that it finds or, on OVN, a fixed
# list. It removes DISABLE_NETWORK_API_EXTENSIONS from that, and then it appends
# ADDITIONAL_NETWORK_API_EXTENSIONS.
function unaddressed_declare_extensions {
    local name

    # Always declared, so that its loss fails tests and does not skip them. It is removed
    # first, or it would be listed twice.
    local removed=(ip_allocation)
    if [[ ,${ADDITIONAL_NETWORK_API_EXTENSIONS:-}, != *[,\ ]ip_allocation[,\ ]* ]]; then
        ADDITIONAL_NETWORK_API_EXTENSIONS+="${ADDITIONAL_NETWORK_API_EXTENSIONS:+,}ip_allocation"
    fi

    if [[ $Q_AGENT == openvswitch ]]; then
        removed+=(vlan-transparent)
    fi
    # The fixed list also has what local.conf turned off. Those tests must skip.
    if [[ $Q_AGENT == ovn ]] && is_service_enabled q-svc neutron-api; then
        if ! is_service_enabled q-trunk neutron-trunk; then
            removed+=(trunk trunk-details)
        fi
        if [[ ${Q_ML2_PLUGIN_EXT_DRIVERS-port_security} != *port_security* ]]; then
            removed+=(port-security)
        fi
    fi
    for name in "${removed[@]}"; do
        DISABLE_NETWORK_API_EXTENSIONS+="${DISABLE_NETWORK_API_EXTENSIONS:+,}$name"
    done
}

# Since 2025.2 Neutron asks its drivers, and the option is deprecated.
function unaddressed_allow_transparent_vlans {
    # Releases before 2023.1 have names, not numbers.
    if [[ $DEVSTACK_SERIES =~ ^([a-z]|2023|2024|2025\.1) ]]; then
        iniset "$NEUTRON_CONF" DEFAULT vlan_transparent True
    fi
}

function unaddressed_openstack {
    openstack --os-cloud devstack-admin --os-region-name "$REGION_NAME" "$@" -f value -c id
}

# Prints the id of the flavor with this name and this much memory, made if need be.
function unaddressed_flavor {
    local id
    # DevStack's wrapper for openstack prints an empty line when it fails: do not pass that on.
    if id=$(unaddressed_openstack flavor show "$1" 2>/dev/null); then
        echo "$id"
    else
        unaddressed_openstack flavor create "$1" --ram "$2" --disk "$UNADDRESSED_DISK_GB" --vcpus 1
    fi
}

# This runs after DevStack has chosen Tempest's images and flavors. Any earlier, ours could
# become image_ref_alt, and other tests would log in to it as the wrong user.
function unaddressed_configure_tempest {
    local image flavor flavor_alt
    image=$(unaddressed_openstack image create unaddressed-forwarder --public \
        --container-format bare --disk-format qcow2 --file "$UNADDRESSED_IMAGE_FILE")
    flavor=$(unaddressed_flavor unaddressed-forwarder "$UNADDRESSED_RAM_MB")
    flavor_alt=$(unaddressed_flavor unaddressed-forwarder-alt "$((UNADDRESSED_RAM_MB + 64))")

    iniset "$TEMPEST_CONFIG" unaddressed forwarder_image_ref "$image"
    iniset "$TEMPEST_CONFIG" unaddressed forwarder_flavor_ref "$flavor"
    iniset "$TEMPEST_CONFIG" unaddressed forwarder_flavor_ref_alt "$flavor_alt"
    iniset "$TEMPEST_CONFIG" unaddressed forwarder_ssh_user "$UNADDRESSED_SSH_USER"
    # These tests make Nova avoid a host for a while, which harms nobody on a DevStack.
    iniset "$TEMPEST_CONFIG" unaddressed failing_builds True
    iniset "$TEMPEST_CONFIG" unaddressed source_macs 3000
    local shell=$UNADDRESSED_DIR/devstack/host-shell
    iniset "$TEMPEST_CONFIG" unaddressed host_shell "sudo -n -u $STACK_USER $shell {host}"
    if [[ -n $UNADDRESSED_ZUUL_DIR ]]; then
        iniset "$TEMPEST_CONFIG" unaddressed artifacts_dir "$UNADDRESSED_ZUUL_DIR/artifacts"
        # Zuul runs Tempest as a user of its own.
        sudo install -m 0440 /dev/stdin /etc/sudoers.d/52_unaddressed \
            <<<"tempest ALL=($STACK_USER) NOPASSWD: $shell"
    fi
    if [[ $Q_AGENT == ovn || $Q_AGENT == openvswitch ]]; then
        iniset "$TEMPEST_CONFIG" unaddressed connectivity l2
        iniset "$TEMPEST_CONFIG" unaddressed bound_drivers "$Q_AGENT"
    fi
    local version
    if [[ $Q_AGENT == ovn ]] && read -r _ version _ < <(ovn-sbctl --version); then
        iniset "$TEMPEST_CONFIG" unaddressed ovn_version "$version"
    fi
}

if [[ $1 == stack ]] && is_service_enabled q-svc neutron-api; then
    if [[ $2 == pre-install ]]; then
        unaddressed_check_segments
    elif [[ $2 == post-config && $Q_AGENT == ovn ]]; then
        unaddressed_allow_transparent_vlans
    fi
fi

if [[ $1 == stack ]] && is_service_enabled tempest; then
    case $2 in
    pre-install)
        unaddressed_check_settings
        ;;
    install)
        echo_summary "Preparing the guest image for the unaddressed-port tests"
        if [[ -n $UNADDRESSED_IMAGE_URL ]]; then
            unaddressed_download_image
        elif [[ -n $UNADDRESSED_ZUUL_DIR && -s $UNADDRESSED_ZUUL_DIR/forwarder.qcow2 ]]; then
            UNADDRESSED_IMAGE_FILE=$UNADDRESSED_ZUUL_DIR/forwarder.qcow2
        else
            unaddressed_build_image
        fi
        unaddressed_add_to_tempest
        unaddressed_declare_extensions
        ;;
    test-config)
        echo_summary "Configuring the unaddressed-port tests"
        unaddressed_configure_tempest
        ;;
    esac
fi
