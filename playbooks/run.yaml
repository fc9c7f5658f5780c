---
# The steps of Tempest's playbooks/devstack-tempest.yaml, and then ours. Zuul ends a build as
# FAILURE only for a run playbook, and lets a job replace its parent's but not add to it.
- name: Run DevStack
  hosts: all
  roles:
    - orchestrate-devstack

- name: Run Tempest
  hosts: tempest
  roles:
    - setup-tempest-run-dir
    - setup-tempest-data-dir
    - acl-devstack-files
  tasks:
    - name: Set the source and destination host
      when: tempest_set_src_dest_host | default(false) | bool
      ansible.builtin.include_role:
        name: set-src-dest-host

    - name: Save the state for tempest cleanup
      when: >-
        run_tempest_cleanup | default(false) | bool
        or run_tempest_dry_cleanup | default(false) | bool
        or run_tempest_cleanup_prefix | default(false) | bool
        or run_tempest_fail_if_leaked_resources | default(false) | bool
      ansible.builtin.include_role:
        name: tempest-cleanup
      vars:
        init_saved_state: true

    - name: Run the job's own tests
      ansible.builtin.include_role:
        name: run-tempest

    - name: List what tempest cleanup would delete
      when: run_tempest_dry_cleanup | default(false) | bool
      ansible.builtin.include_role:
        name: tempest-cleanup
      vars:
        dry_run: true

    - name: Run tempest cleanup
      when: run_tempest_cleanup | default(false) | bool
      ansible.builtin.include_role:
        name: tempest-cleanup

- name: Run the added tests, and enforce the verdict
  hosts: tempest
  vars_files:
    - vars/paths.yaml
    - vars/report.yaml
  tasks:
    - name: Run the added tests
      ansible.builtin.import_tasks: tasks/added-tests.yaml

    - name: Make the report
      ansible.builtin.import_tasks: tasks/report.yaml

    - name: Enforce the verdict
      ansible.builtin.import_tasks: tasks/verdict.yaml
