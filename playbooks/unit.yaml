---
# In place of the parent's playbook, which takes sudo away.
- name: Run the repository's own tests
  hosts: all
  roles:
    - tox
  tasks:
    # bindep.txt lists the programs that these need.
    - name: Run those that need root, in the environment that tox made
      become: true
      ansible.builtin.command:
        argv: [".tox/{{ tox_envlist }}/bin/pytest", -m, root]
        chdir: "{{ ansible_user_dir }}/{{ zuul.project.src_dir }}"
      changed_when: false
