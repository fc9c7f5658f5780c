---
- name: Prepare for the unaddressed-port tests
  hosts: all
  vars_files:
    - vars/paths.yaml
  tasks:
    # With no such node, Ansible would skip both the tests and the verdict, and succeed.
    - name: Require a node that runs Tempest
      ansible.builtin.assert:
        that: groups['tempest'] | default([]) | length > 0
        fail_msg: The job's nodeset has no group named tempest. Add one that holds the controller.

    - name: Remove an earlier build's results, so that they cannot give this one's verdict
      become: true
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop:
        - "{{ unaddressed_tempest_dir }}/.stestr"
        - "{{ unaddressed_output_dir }}"

    - name: Make the folder for results
      ansible.builtin.file:
        path: "{{ unaddressed_output_dir }}"
        state: directory
        mode: "0755"
