---
unaddressed_stack_dir: "{{ devstack_base_dir | default('/opt/stack') }}"
unaddressed_tempest_dir: "{{ unaddressed_stack_dir }}/tempest"
# Results are written here on each node, then fetched into the build's logs.
unaddressed_output_dir: "{{ ansible_user_dir }}/unaddressed-output"
unaddressed_log_dir: "{{ zuul.executor.log_root }}/unaddressed"
# The jobs give DevStack this folder, as UNADDRESSED_ZUUL_DIR.
unaddressed_zuul_dir: "{{ unaddressed_work_dir | default('/opt/unaddressed') }}"
unaddressed_image: "{{ unaddressed_zuul_dir }}/forwarder.qcow2"
unaddressed_artifacts_dir: "{{ unaddressed_zuul_dir }}/artifacts"
