---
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
