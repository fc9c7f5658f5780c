---
# A job's tox environment holds its selection and exclude lists, and takes no more tests.
- name: Run the tests that were added to an existing job
  hosts: tempest
  vars_files:
    - vars/paths.yaml
  tasks:
    - name: Run Tempest again, and add the results to the job's own
      when:
        - unaddressed_test_regex | default('') | length > 0
        - zuul_success | default(true) | bool
      become: true
      become_user: "{{ unaddressed_tempest_user | default('tempest') }}"
      # The worker file has a place for any test. Without --concurrency, one CPU would ignore it.
      ansible.builtin.command:
        argv:
          - sh
          - -c
          - >-
            .tox/tempest/bin/unaddressed-tempest workers 2 >unaddressed-workers.json &&
            .tox/tempest/bin/tempest run --combine --concurrency=2
            --worker-file=unaddressed-workers.json --regex={{ unaddressed_test_regex | quote }}
        chdir: "{{ unaddressed_tempest_dir }}"
      environment:
        # As in Tempest's tox.ini.
        OS_TEST_TIMEOUT: "{{ tempest_test_timeout | default(1200, true) }}"
      register: unaddressed_run
      changed_when: true
      # The last task judges this, once the report is published.
      failed_when: false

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
  vars:
    unaddressed_reports: [report.html, report.json, report.xml]
    unaddressed_command:
      - "{{ unaddressed_tempest_dir }}/.tox/tempest/bin/unaddressed-tempest"
      - report
      - --html={{ unaddressed_output_dir }}/report.html
      - --json={{ unaddressed_output_dir }}/report.json
      - --junit={{ unaddressed_output_dir }}/report.xml
    unaddressed_flags: >-
      {{ [unaddressed_required_claims | default([])] | flatten | map('regex_replace', '^', '--require=') }}
    unaddressed_last_run: "{{ unaddressed_runs.files | max(attribute='mtime') }}"
    unaddressed_found: "{{ unaddressed_files.files | default([]) | map(attribute='path') | map('basename') | sort }}"
    unaddressed_reported: "{{ unaddressed_reports is subset(unaddressed_found) }}"
  # A build that has already failed must stay a FAILURE. A failure here would turn it into a
  # POST_FAILURE, which reads as broken infrastructure.
  ignore_errors: "{{ not (zuul_success | default(true) | bool) }}"
  tasks:
    # A run that was killed has no number. It must not pass as the one before it.
    - name: Find Tempest's runs
      become: true
      ansible.builtin.find:
        paths:
          - "{{ unaddressed_tempest_dir }}/.stestr"
        patterns: ["[0-9]*", "tmp*"]
      register: unaddressed_runs

    - name: Report on the last one
      when: unaddressed_runs.files | default([]) | length > 0
      become: true
      ansible.builtin.command:
        argv: "{{ unaddressed_command + unaddressed_flags + [unaddressed_last_run.path] }}"
        chdir: "{{ unaddressed_tempest_dir }}"
      register: unaddressed_report
      changed_when: true
      failed_when: false

    - name: Pack the failed checks' packet captures
      become: true
      ansible.builtin.script:
        cmd: >-
          pack-artifacts.sh {{ unaddressed_artifacts_dir | quote }}
          {{ (unaddressed_output_dir ~ '/captures.tar.gz') | quote }}
      # Evidence only, like the switch's state.
      failed_when: false

    - name: Find the files to publish
      ansible.builtin.find:
        paths:
          - "{{ unaddressed_output_dir }}"
        patterns: "{{ unaddressed_reports + ['captures.tar.gz'] }}"
      register: unaddressed_files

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

    # Tempest succeeds when every test skips. The verdict does not.
    - name: Fail unless the verdict is a pass
      when: unaddressed_report.rc | default(2) != 0 or not unaddressed_reported
      ansible.builtin.fail:
        msg: >-
          {{ 'The verdict is not a pass. See unaddressed/report.html in the logs.'
             if unaddressed_reported else
             'There is no report. Did DevStack finish, and install the plugin for Tempest?' }}
          {{ unaddressed_report.msg | default('') }}
          {{ unaddressed_report.stderr | default('') }}

    - name: Fail if the added run did
      when: unaddressed_run.rc | default(0) != 0
      ansible.builtin.fail:
        msg: >-
          Tempest failed on unaddressed_test_regex. {{ unaddressed_run.msg | default('') }}
          {{ unaddressed_run.stderr | default('') }}
