---
# It also adds the tests and enforces the verdict, for a job whose run playbook is not run.yaml.
- name: Run the tests that were added to an existing job
  hosts: tempest
  vars_files:
    - vars/paths.yaml
  tasks:
    - name: Run the added tests
      ansible.builtin.import_tasks: tasks/added-tests.yaml

- name: Collect the state of each node's switch
  hosts: all
  vars_files:
    - vars/paths.yaml
  # Evidence only: trouble here must not hide the verdict, or change it.
  ignore_errors: true
  tasks:
    - name: Dump the switch
      become: true
      ansible.builtin.script:
        cmd: switch-state.sh {{ (unaddressed_output_dir ~ '/switch.txt') | quote }}

    - name: Fetch the dump
      become: true
      ansible.builtin.fetch:
        src: "{{ unaddressed_output_dir }}/switch.txt"
        dest: "{{ unaddressed_log_dir }}/switch-{{ inventory_hostname }}.txt"
        flat: true

- name: Publish the report and enforce its verdict
  hosts: tempest
  vars_files:
    - vars/paths.yaml
    - vars/report.yaml
  # A build that has already failed must stay a FAILURE. A failure here would turn it into a
  # POST_FAILURE, which reads as broken infrastructure.
  ignore_errors: "{{ not (zuul_success | default(true) | bool) }}"
  tasks:
    - name: Pack the failed checks' packet captures
      become: true
      ansible.builtin.script:
        cmd: >-
          pack-artifacts.sh {{ unaddressed_artifacts_dir | quote }}
          {{ (unaddressed_output_dir ~ '/captures.tar.gz') | quote }}
      # Evidence only, like the switch's state.
      failed_when: false

    - name: Make the report
      ansible.builtin.import_tasks: tasks/report.yaml

    - name: Fetch them
      become: true
      ansible.builtin.fetch:
        src: "{{ unaddressed_output_dir }}/{{ item }}"
        dest: "{{ unaddressed_log_dir }}/"
        flat: true
      loop: "{{ unaddressed_found }}"

    - name: Link to them from the build's page
      zuul_return:
        data:
          zuul:
            artifacts:
              - name: Unaddressed ports {{ item }}
                url: unaddressed/{{ item }}
      loop: "{{ unaddressed_found }}"

    - name: Enforce the verdict
      ansible.builtin.import_tasks: tasks/verdict.yaml
