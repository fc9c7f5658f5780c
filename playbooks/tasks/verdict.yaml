---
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
