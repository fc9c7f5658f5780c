# Every name of upstream's that we rely on, by repository, kind and a file that has it.
# Last checked against these commits of master: devstack 493835a61a, neutron 2131d26f73,
# openstack-zuul-jobs b8ff5c89c4 and tempest fa340b1f5f.
devstack:
  nodeset:
    .zuul.yaml: [openstack-single-node-noble, openstack-two-node-noble]
  group:
    .zuul.yaml: [subnode, tempest]
  role:
    playbooks/devstack.yaml: [orchestrate-devstack]
  job variable:
    roles/write-devstack-local-conf/tasks/main.yaml:
      - devstack_local_conf
      - devstack_localrc
      - devstack_plugins
      - devstack_services
    playbooks/pre.yaml: [external_bridge_mtu]
    roles/setup-devstack-source-dirs/defaults/main.yaml: [devstack_base_dir]
  service:
    .zuul.yaml:
      - c-api
      - c-bak
      - c-sch
      - c-vol
      - ovn-controller
      - ovn-northd
      - ovs-vswitchd
      - ovsdb-server
      - q-ovn-agent
      - q-ovn-metadata-agent
      - s-account
      - s-container
      - s-object
      - s-proxy
      - tempest
    lib/neutron:
      - neutron-api
      - neutron-segments
      - neutron-trunk
      - q-agt
      - q-dhcp
      - q-l3
      - q-meta
      - q-svc
      - q-trunk
  shell variable:
    inc/python: [PYTHON]
    lib/neutron: [NEUTRON_CONF, NEUTRON_CORE_PLUGIN_CONF]
    lib/neutron_plugins/ml2: [Q_AGENT, Q_ML2_PLUGIN_MECHANISM_DRIVERS, Q_ML2_TENANT_NETWORK_TYPE]
    lib/neutron_plugins/ovn_agent: [Q_ML2_PLUGIN_EXT_DRIVERS]
    lib/nova: [NOVA_ALLOW_MOVE_TO_SAME_HOST]
    lib/tempest:
      - ADDITIONAL_NETWORK_API_EXTENSIONS
      - DISABLE_NETWORK_API_EXTENSIONS
      - LIVE_MIGRATION_AVAILABLE
      - TEMPEST_CONFIG
      - TEMPEST_PLUGINS
      - USE_BLOCK_MIGRATION_FOR_LIVE_MIGRATION
    stack.sh: [ADMIN_PASSWORD, DATABASE_PASSWORD, RABBIT_PASSWORD, SERVICE_PASSWORD]
    stackrc: [DATA_DIR, DEVSTACK_SERIES, OFFLINE, REGION_NAME, STACK_USER]
  shell function:
    functions: [get_extra_file]
    functions-common:
      - die
      - disable_service
      - enable_plugin
      - enable_service
      - install_package
      - is_service_enabled
      - is_ubuntu
    inc/ini-config: [iniset]
    stack.sh: [echo_summary]
neutron:
  option:
    neutron/conf/common.py: [vlan_transparent]
    neutron/conf/plugins/ml2/drivers/ovs_conf.py: [arp_responder, l2_population]
openstack-zuul-jobs:
  job:
    zuul.d/jobs.yaml: [openstack-tox]
  role:
    playbooks/tox-with-sudo/run.yaml: [tox]
tempest:
  job:
    zuul.d/base.yaml: [devstack-tempest]
  role:
    playbooks/devstack-tempest.yaml:
      - acl-devstack-files
      - run-tempest
      - set-src-dest-host
      - setup-tempest-data-dir
      - setup-tempest-run-dir
      - tempest-cleanup
  job variable:
    playbooks/devstack-tempest.yaml:
      - dry_run
      - init_saved_state
      - run_tempest_cleanup
      - run_tempest_cleanup_prefix
      - run_tempest_dry_cleanup
      - run_tempest_fail_if_leaked_resources
      - tempest_set_src_dest_host
    roles/run-tempest/tasks/main.yaml:
      - tempest_concurrency
      - tempest_test_regex
      - tempest_test_timeout
      - tox_envlist
