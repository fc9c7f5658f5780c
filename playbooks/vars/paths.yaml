---
unaddressed_stack_dir: "{{ devstack_base_dir | default('/opt/stack') }}"
unaddressed_tempest_dir: "{{ unaddressed_stack_dir }}/tempest"
# Results are written here on each node, then fetched into the build's logs.
unaddressed_output_dir: "{{ ansible_user_dir }}/unaddressed-output"
unaddressed_log_dir: "{{ zuul.executor.log_root }}/unaddressed"
# The jobs set unaddressed_work_dir, and give DevStack these two paths.
unaddressed_image: "{{ unaddressed_work_dir }}/forwarder.qcow2"
unaddressed_artifacts_dir: "{{ unaddressed_work_dir }}/artifacts"
