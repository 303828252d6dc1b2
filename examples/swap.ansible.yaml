# Swaps patched images into every control-plane node, one node at a time, from a bundle. See docs/node.md.
# With a registry, use `kubecarry cluster swap`: it also rolls back the earlier nodes.
#
#   ansible-playbook -i inventory examples/swap.ansible.yaml \
#     -e kubecarry=$PWD/bin/kubecarry -e bundle=$PWD/kubernetes.tar -e key=$PWD/cosign.pub
#
# A node that fails rolls itself back, and the play stops there. The nodes before it keep the new images.
- name: Swap the control plane's images
  hosts: kube_control_plane
  become: true
  serial: 1
  any_errors_fatal: true
  vars:
    bin_dir: /usr/local/bin
    work_dir: /var/cache/kubecarry
    # Such as --manifests, or --runtime-endpoint.
    node_flags: []
    # The other API servers answer meanwhile, so the old one may have all the time that the kubelet gives it.
    swap_flags: [--drain=30s]

  tasks:
    - name: Make a folder that only root may change
      ansible.builtin.file:
        path: "{{ work_dir }}"
        state: directory
        owner: root
        mode: "0700"

    - name: Copy kubecarry, the bundle and the public key
      ansible.builtin.copy:
        src: "{{ item.src }}"
        dest: "{{ item.dest }}"
        mode: "{{ item.mode }}"
      loop:
        - {src: "{{ kubecarry }}", dest: "{{ bin_dir }}/kubecarry", mode: "0755"}
        - {src: "{{ bundle }}", dest: "{{ work_dir }}/bundle.tar", mode: "0600"}
        - {src: "{{ key }}", dest: "{{ work_dir }}/cosign.pub", mode: "0600"}

    # Even when it has nothing to change, it fails unless the components are healthy.
    - name: Swap
      ansible.builtin.command:
        argv: "{{ command + node_flags + swap_flags }}"
      vars:
        command:
          - "{{ bin_dir }}/kubecarry"
          - node
          - swap
          - --from={{ work_dir }}/bundle.tar
          - --key={{ work_dir }}/cosign.pub
          - --output=json
      register: swap
      changed_when: swap.rc == 0 and (swap.stdout | from_json).components | selectattr('changed') | list | length > 0

    - name: Check the node before the next one
      ansible.builtin.command:
        argv: "{{ [bin_dir ~ '/kubecarry', 'node', 'status'] + node_flags }}"
      changed_when: false
