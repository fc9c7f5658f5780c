# The repository's name and home are on the two lines marked HOME. See docs/zuul.rst.

# Without this, a second branch here would tie every job to its branch's name, and the jobs
# would vanish from the projects that use them. With it, every loaded branch's copy of a job
# applies, so a tenant loads only main.
- pragma:
    implied-branch-matchers: false

- job:
    name: unaddressed-tempest-addon
    parent: devstack-tempest
    abstract: true
    description: |
      Install the tests for VMs on ports that have no IP address, publish their
      report, and fail unless its verdict is a pass. This selects no tests and
      no nodes, so an existing Tempest job can take it as a second parent.
      It judges in a post-run, where Zuul calls every failure POST_FAILURE.

      .. zuul:jobvar:: unaddressed_test_regex

         Tests to run after the job's own, which stay as they are.

      .. zuul:jobvar:: unaddressed_required_claims
         :default: []

         Claims that the run must prove, beside the core ones.

      .. zuul:jobvar:: unaddressed_any_release
         :default: false

         Go on even if Zuul checked out another release than the job is for.
    pre-run: playbooks/pre.yaml
    post-run: playbooks/post.yaml
    required-projects:
      # One branch tests every release. It is named here, since a tenant that does not load our
      # project stanza would look for "master".
      - name: &home opendev.org/x/unaddressed-tempest-plugin  # HOME
        override-checkout: main
    # As a second parent, these override the job's own: set nothing that a job may have chosen.
    vars:
      # This also turns on neutron-segments and installs the tests, so there is no tempest_plugins.
      devstack_plugins:
        unaddressed-tempest-plugin: https://opendev.org/x/unaddressed-tempest-plugin  # HOME
      unaddressed_project: *home
      devstack_localrc:
        # The DevStack plugin takes its default image and artifacts_dir from here.
        UNADDRESSED_ZUUL_DIR: "{{ unaddressed_work_dir | default('/opt/unaddressed') }}"

- job:
    name: unaddressed-tempest-run
    parent: unaddressed-tempest-addon
    abstract: true
    description: |
      The add-on, with a run playbook in place of devstack-tempest's. It takes
      the same steps and then enforces the verdict, so that a regression ends
      the build as FAILURE. As a second parent it replaces the job's own run
      playbook, so a job that has one takes unaddressed-tempest-addon.
    run: playbooks/run.yaml

- job:
    name: unaddressed-tempest-base
    parent: unaddressed-tempest-run
    abstract: true
    description: Run all of the tests for unaddressed ports, and no others.
    nodeset: openstack-single-node-noble
    timeout: 10800
    # This replaces DevStack's list.
    irrelevant-files:
      - ^.*\.(rst|md)$
      - ^(api-guide|api-ref|doc|docs|releasenotes)/.*$
      - ^.*/locale/.*$
      - ^(measure|tests)/.*$
      - ^.*/tests/(unit|functional|fullstack)/.*$
      - ^(\.gitignore|\.gitreview|\.pre-commit-config\.yaml|LICENSE)$
    vars:
      tox_envlist: all
      tempest_test_regex: ^unaddressed_tempest_plugin\.
      # A worker runs three emulated VMs at a time.
      tempest_concurrency: 2
      # A failed test's VMs stay, so that post.yaml finds their ports on the switch.
      devstack_local_conf:
        test-config:
          $TEMPEST_CONFIG:
            unaddressed:
              keep_on_failure: true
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
    name: unaddressed-tempest-smoke
    parent: unaddressed-tempest-ovn
    description: A quick verdict on ML2/OVN, from the fewest tests that prove every core claim.
    vars:
      tempest_test_regex: ^unaddressed_tempest_plugin\..*\[.*\bsmoke\b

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
    vars: &two-nodes
      # Traffic between hosts, even if the nodeset's "compute" group declares only one.
      unaddressed_required_claims: [N7]
      devstack_localrc: &migration
        LIVE_MIGRATION_AVAILABLE: true
        NOVA_ALLOW_MOVE_TO_SAME_HOST: false
        USE_BLOCK_MIGRATION_FOR_LIVE_MIGRATION: true
    group-vars:
      subnode:
        devstack_localrc: *migration

- job:
    name: unaddressed-tempest-ovs-multinode
    parent: unaddressed-tempest-ovs
    description: ML2/OVS on two nodes, where l2pop has tunnels to fill.
    nodeset: openstack-two-node-noble
    vars: *two-nodes
    group-vars:
      subnode:
        devstack_localrc: *migration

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
    pre-run: playbooks/require-node.yaml
    description: Style, types and test ids.
    vars:
      tox_envlist: lint

- job:
    name: unaddressed-tox-unit
    parent: openstack-tox
    pre-run: playbooks/require-node.yaml
    description: The repository's own tests, also those that need root.
    run: playbooks/unit.yaml
    vars:
      tox_envlist: unit

- job:
    name: unaddressed-tox-zuul
    parent: openstack-tox
    pre-run: playbooks/require-node.yaml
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
        # DevStack defines its jobs branch by branch. A change to a branch that is not named for
        # an OpenStack release, such as "main", would get no job: give it DevStack's master.
        - unaddressed-tempest-ovn: &other-branches
            branches:
              regex: ^(master|(stable|unmaintained)/(20\d\d\.\d|victoria|wallaby|xena|yoga|zed))$
              negate: true
            required-projects:
              - &devstack-master
                name: opendev.org/openstack/devstack
                override-checkout: master
        - unaddressed-tempest-ovs: *other-branches
    gate: *backends
    experimental:
      jobs:
        - unaddressed-tempest-ovn-multinode
        - unaddressed-tempest-ovs-multinode
        - unaddressed-tempest-ovn-multinode: *other-branches
        - unaddressed-tempest-ovs-multinode: *other-branches

- project-template:
    name: unaddressed-tempest-smoke-jobs
    description: The quick verdict only, on the branch of the change.
    check: &smoke
      jobs:
        - unaddressed-tempest-smoke
        - unaddressed-tempest-smoke: *other-branches
    gate: *smoke

- project:
    default-branch: main
    check: &everything
      jobs:
        - unaddressed-tox-lint
        - unaddressed-tox-unit
        - unaddressed-tox-zuul
        # Naming this repository again drops "override-checkout: main", so that a change to
        # another of its branches is what gets tested.
        - unaddressed-tempest-smoke: &master
            required-projects: [*home, *devstack-master]
        - unaddressed-tempest-ovn: *master
        - unaddressed-tempest-ovs: *master
        - unaddressed-tempest-ovn-multinode: *master
        - unaddressed-tempest-ovs-multinode: *master
        - unaddressed-tempest-ovn-2026-2: &stable
            required-projects: [*home]
        - unaddressed-tempest-ovs-2026-2: *stable
        - unaddressed-tempest-ovn-2026-1: *stable
        - unaddressed-tempest-ovs-2026-1: *stable
        - unaddressed-tempest-ovn-2025-2: *stable
        - unaddressed-tempest-ovs-2025-2: *stable
    gate: *everything
