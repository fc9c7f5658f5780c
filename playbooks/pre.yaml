---
- name: Require a node
  ansible.builtin.import_playbook: require-node.yaml

- name: Prepare for the unaddressed-port tests
  hosts: all
  vars_files:
    - vars/paths.yaml
  vars:
    unaddressed_services: >-
      {{ zuul.projects.values() | selectattr('short_name', 'in', ['devstack', 'neutron', 'nova']) }}
    # The job's branch if it names an OpenStack release, or else DevStack's if that does.
    unaddressed_branch: >-
      {{ ([zuul.override_checkout | default(zuul.branch) | default('')]
          + unaddressed_services | selectattr('short_name', '==', 'devstack') | map(attribute='checkout'))
         | select('match', '(stable|unmaintained)/(20[0-9]{2}[.][0-9]|victoria|wallaby|xena|yoga|zed)$')
         | first | default('') }}
  tasks:
    - name: Check how the job is set up
      block:
        # With no such node, Ansible would skip both the tests and the verdict, and succeed.
        - name: Require a node that runs Tempest
          ansible.builtin.assert:
            that: groups['tempest'] | default([]) | length > 0
            fail_msg: The job's nodeset has no group named tempest. Add one that holds the controller.

        # Where a project lacks the branch, Zuul silently checks out its master.
        - name: Require the release that the job is for
          when:
            - unaddressed_branch | length > 0
            - not (unaddressed_any_release | default(false) | bool)
          ansible.builtin.assert:
            that: unaddressed_branch | basename in item.checkout
            quiet: true
            fail_msg: >-
              This job is for {{ unaddressed_branch }}, but Zuul checked out {{ item.checkout }} of
              {{ item.short_name }}. Set the job's override-checkout to a branch that DevStack,
              Neutron and Nova all have, or set unaddressed_any_release to true.
          loop: "{{ unaddressed_services }}"
          loop_control:
            label: "{{ item.short_name }}"
      rescue:
        - name: Tell Zuul that another attempt would not help
          zuul_return:
            data:
              zuul:
                retry: false

        - name: Stop
          ansible.builtin.fail:
            msg: The job is set up wrongly, for the reason above.

    - name: Remove an earlier build's results, so that they cannot give this one's verdict
      become: true
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop:
        - "{{ unaddressed_tempest_dir }}/.stestr"
        - "{{ unaddressed_tempest_dir }}/unaddressed-workers.json"
        - "{{ unaddressed_output_dir }}"
        - "{{ unaddressed_artifacts_dir }}"

    - name: Make the folder for results
      ansible.builtin.file:
        path: "{{ unaddressed_output_dir }}"
        state: directory
        mode: "0755"

- name: Prepare the node that runs Tempest
  hosts: tempest
  vars_files:
    - vars/paths.yaml
  vars:
    # DevStack's devstack_localrc refers to this, and cannot be read while it is undefined.
    external_bridge_mtu: 0
    unaddressed_venv: "{{ ansible_user_dir }}/unaddressed-venv"
  tasks:
    - name: Make the folder for packet captures
      become: true
      ansible.builtin.file:
        path: "{{ unaddressed_artifacts_dir }}"
        state: directory
        owner: "{{ unaddressed_tempest_user | default('tempest') }}"
        mode: "0755"

    # Here and not in stack.sh: if a mirror is down, Zuul tries a failed pre-run again.
    - name: Build the guest image, unless the job names another
      when:
        - devstack_localrc.UNADDRESSED_ZUUL_DIR is defined
        - not devstack_localrc.UNADDRESSED_IMAGE_URL | default('')
      block:
        - name: Install the packages that the build needs
          become: true
          tags: packages
          ansible.builtin.apt:
            name: [debian-archive-keyring, mmdebstrap, python3-venv, qemu-utils]
            update_cache: true

        - name: Make an environment for the builder
          ansible.builtin.command:
            argv: [python3, -m, venv, "{{ unaddressed_venv }}"]
          changed_when: true

        - name: Install the libraries that the builder needs
          ansible.builtin.command:
            argv: ["{{ unaddressed_venv }}/bin/pip", install, Jinja2, psutil, uv]
          changed_when: true

        # From the checkout, since installing it would bring an unconstrained Tempest.
        - name: Build the image
          become: true
          ansible.builtin.command:
            argv: ["{{ unaddressed_venv }}/bin/python", -B, -m, unaddressed_lab, image, -o, "{{ unaddressed_image }}"]
          environment:
            PYTHONPATH: "{{ ansible_user_dir }}/{{ zuul.projects[unaddressed_project].src_dir }}"
            UNADDRESSED_LAB_CACHE: "{{ unaddressed_zuul_dir }}/cache"
            UNADDRESSED_LAB_MIRROR: "{{ devstack_localrc.UNADDRESSED_LAB_MIRROR | default('') }}"
          changed_when: true

        - name: Let DevStack read the image
          become: true
          ansible.builtin.file:
            path: "{{ unaddressed_image }}"
            mode: "0644"
