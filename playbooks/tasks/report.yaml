---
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

- name: Find the files to publish
  ansible.builtin.find:
    paths:
      - "{{ unaddressed_output_dir }}"
    patterns: "{{ unaddressed_reports + ['captures.tar.gz'] }}"
  register: unaddressed_files
