# The repository's name and home are on the two lines marked HOME. See docs/zuul.rst.

- job:
    name: unaddressed-tempest-base
    parent: devstack-tempest
    abstract: true
    description: |
      Run the tests for VMs on ports that have no IP address, publish the
      report, and fail unless its verdict is a pass.
    nodeset: openstack-single-node-noble
    timeout: 10800
    pre-run: playbooks/pre.yaml
    post-run: playbooks/post.yaml
    required-projects:
      - opendev.org/x/unaddressed-tempest-plugin  # HOME
    vars:
      # This also turns on neutron-segments and installs the tests, so there is no tempest_plugins.
      devstack_plugins:
        unaddressed-tempest-plugin: https://opendev.org/x/unaddressed-tempest-plugin  # HOME
      tox_envlist: all
      tempest_test_regex: ^unaddressed_tempest_plugin\.
      # A worker runs three emulated VMs at a time.
      tempest_concurrency: 2
      devstack_services: &no-storage
        c-api: false
        c-bak: false
        c-sch: false
        c-vol: false
        s-account: false
        s-container: false
        s-object: false
        s-proxy: false
    group-vars:
      subnode:
        devstack_services: *no-storage

- job:
    name: unaddressed-tempest-ovn
    parent: unaddressed-tempest-base
    description: Unaddressed ports on ML2/OVN, DevStack's default.

- job:
    name: unaddressed-tempest-ovs
    parent: unaddressed-tempest-base
    description: Unaddressed ports on ML2/OVS, with VXLAN, l2pop and the ARP responder.
    vars:
      devstack_localrc: &ovs
        Q_AGENT: openvswitch
        Q_ML2_PLUGIN_MECHANISM_DRIVERS: openvswitch,l2population
        Q_ML2_TENANT_NETWORK_TYPE: vxlan
      devstack_services:
        <<: &no-ovn
          ovn-controller: false
          ovn-northd: false
          ovs-vswitchd: false
          ovsdb-server: false
          q-ovn-agent: false
          q-ovn-metadata-agent: false
        q-agt: true
        q-dhcp: true
        q-l3: true
        q-meta: true
      # Subnodes get this as it is. Their localrc and services are their own, below.
      devstack_local_conf:
        post-config:
          /$NEUTRON_CORE_PLUGIN_CONF:
            agent:
              l2_population: true
              arp_responder: true
    group-vars:
      subnode:
        devstack_localrc: *ovs
        devstack_services:
          <<: *no-ovn
          q-agt: true

- job:
    name: unaddressed-tempest-ovn-multinode
    parent: unaddressed-tempest-ovn
    description: ML2/OVN on two nodes, which adds traffic between hosts and migration.
    nodeset: openstack-two-node-noble
    vars: &migration
      devstack_localrc:
        LIVE_MIGRATION_AVAILABLE: true
        NOVA_ALLOW_MOVE_TO_SAME_HOST: false
        USE_BLOCK_MIGRATION_FOR_LIVE_MIGRATION: true
    group-vars:
      subnode: *migration

- job:
    name: unaddressed-tempest-ovs-multinode
    parent: unaddressed-tempest-ovs
    description: ML2/OVS on two nodes, where l2pop has tunnels to fill.
    nodeset: openstack-two-node-noble
    vars: *migration
    group-vars:
      subnode: *migration

- job:
    name: unaddressed-tempest-ovn-2026-2
    parent: unaddressed-tempest-ovn
    description: ML2/OVN on OpenStack 2026.2.
    override-checkout: stable/2026.2

- job:
    name: unaddressed-tempest-ovs-2026-2
    parent: unaddressed-tempest-ovs
    description: ML2/OVS on OpenStack 2026.2.
    override-checkout: stable/2026.2

- job:
    name: unaddressed-tempest-ovn-2026-1
    parent: unaddressed-tempest-ovn
    description: ML2/OVN on OpenStack 2026.1.
    override-checkout: stable/2026.1

- job:
    name: unaddressed-tempest-ovs-2026-1
    parent: unaddressed-tempest-ovs
    description: ML2/OVS on OpenStack 2026.1.
    override-checkout: stable/2026.1

- job:
    name: unaddressed-tempest-ovn-2025-2
    parent: unaddressed-tempest-ovn
    description: ML2/OVN on OpenStack 2025.2.
    override-checkout: stable/2025.2

- job:
    name: unaddressed-tempest-ovs-2025-2
    parent: unaddressed-tempest-ovs
    description: ML2/OVS on OpenStack 2025.2.
    override-checkout: stable/2025.2

- job:
    name: unaddressed-tox-lint
    parent: openstack-tox
    description: Style, types and test ids.
    vars:
      tox_envlist: lint

- job:
    name: unaddressed-tox-unit
    parent: openstack-tox
    description: The repository's own tests that need no root.
    vars:
      tox_envlist: unit

- job:
    name: unaddressed-tox-zuul
    parent: openstack-tox
    description: This file, the playbooks and the shell scripts.
    vars:
      tox_envlist: zuul

- project-template:
    name: unaddressed-tempest-jobs
    description: |
      For Nova, Neutron and the like: test unaddressed ports on both backends,
      on the branch of the change.
    check: &backends
      jobs:
        - unaddressed-tempest-ovn
        - unaddressed-tempest-ovs
    gate: *backends
    experimental:
      jobs:
        - unaddressed-tempest-ovn-multinode
        - unaddressed-tempest-ovs-multinode

- project:
    default-branch: main
    check: &everything
      jobs:
        - unaddressed-tox-lint
        - unaddressed-tox-unit
        - unaddressed-tox-zuul
        # DevStack defines its jobs branch by branch, and has none for a change to "main".
        - unaddressed-tempest-ovn: &master
            override-checkout: master
        - unaddressed-tempest-ovs: *master
        - unaddressed-tempest-ovn-multinode: *master
        - unaddressed-tempest-ovs-multinode: *master
        - unaddressed-tempest-ovn-2026-2
        - unaddressed-tempest-ovs-2026-2
        - unaddressed-tempest-ovn-2026-1
        - unaddressed-tempest-ovs-2026-1
        - unaddressed-tempest-ovn-2025-2
        - unaddressed-tempest-ovs-2025-2
    gate: *everything
