---
# With no node, Ansible would skip every other play, and succeed.
- name: Check the nodeset
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse a nodeset with no nodes
      when: groups['all'] | length == 0
      block:
        - name: Tell Zuul that another attempt would not help
          zuul_return:
            data:
              zuul:
                retry: false

        - name: Stop
          ansible.builtin.fail:
            msg: The job's nodeset has no nodes, as a retired one has none. Name another nodeset.
