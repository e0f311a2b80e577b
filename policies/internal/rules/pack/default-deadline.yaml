mutation:
  name: default-deadline
  description: >-
    Gives `activeDeadlineSeconds` to a pod that ends and has none. The kubelet stops the pod when it
    has run that long. A Job's own deadline does not show on its pods, so work that needs longer sets one on its pod template.
  settings:
  - name: seconds
    description: The deadline.
    type: count
    value: 604800
  when: object.spec.restartPolicy != 'Always' && !has(object.spec.activeDeadlineSeconds)
  patch: "[JSONPatch{op: 'add', path: '/spec/activeDeadlineSeconds', value: settings.seconds}]"

examples:
- name: a pod that ends gets the deadline
  settings: {seconds: 3600}
  object: {kind: Pod, spec: {restartPolicy: Never}}
  changes: {spec: {activeDeadlineSeconds: 3600}}
- name: its own stays
  object: {kind: Pod, spec: {restartPolicy: Never, activeDeadlineSeconds: 60}}
- name: a service gets none
  object: {kind: Pod}
