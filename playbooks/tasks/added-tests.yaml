---
# A job's tox environment holds its selection and exclude lists, and takes no more tests.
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
    # So post.yaml leaves this out after run.yaml.
    creates: unaddressed-workers.json
  environment:
    # As in Tempest's tox.ini.
    OS_TEST_TIMEOUT: "{{ tempest_test_timeout | default(1200, true) }}"
  register: unaddressed_run
  changed_when: true
  # verdict.yaml judges this, once there is a report.
  failed_when: false
