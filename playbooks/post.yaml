---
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
  tasks:
    - name: Report on Tempest's last run
      become: true
      ansible.builtin.command:
        argv:
          - "{{ unaddressed_tempest_dir }}/.tox/tempest/bin/unaddressed-tempest"
          - report
          - --html={{ unaddressed_output_dir }}/report.html
          - --json={{ unaddressed_output_dir }}/report.json
        chdir: "{{ unaddressed_tempest_dir }}"
      register: unaddressed_report
      changed_when: true
      failed_when: false

    - name: Find the report's files
      ansible.builtin.find:
        paths:
          - "{{ unaddressed_output_dir }}"
        patterns: report.*
      register: unaddressed_files

    - name: Fetch them
      become: true
      ansible.builtin.fetch:
        src: "{{ item }}"
        dest: "{{ unaddressed_log_dir }}/"
        flat: true
      loop: "{{ unaddressed_files.files | map(attribute='path') }}"

    - name: Link to them from the build's page
      zuul_return:
        data:
          zuul:
            artifacts:
              - name: Unaddressed ports {{ item }}
                url: unaddressed/{{ item }}
      loop: "{{ unaddressed_files.files | map(attribute='path') | map('basename') | sort }}"

    # Tempest succeeds when every test skips. The verdict does not.
    - name: Fail unless the verdict is a pass
      when: unaddressed_report.rc | default(2) != 0 or unaddressed_files.matched != 2
      ansible.builtin.fail:
        msg: >-
          {{ 'The verdict is not a pass. See unaddressed/report.html in the logs.'
             if unaddressed_files.matched == 2 else
             'There is no report. Did DevStack finish, and install the plugin for Tempest?' }}
          {{ unaddressed_report.msg | default('') }}
          {{ unaddressed_report.stderr | default('') }}
