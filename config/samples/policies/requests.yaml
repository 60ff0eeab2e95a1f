# A container's requests may move by half at a time, and never pass 4 CPUs.
# A container without a request for a resource may be given one, and a request cannot be taken away.
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: requests
spec:
  # Rules bind only a policy's own proposers, so this names all who might be allowed these fields by another.
  proposers:
    - {kind: Group, name: "system:serviceaccounts:agents"}
  targets:
    - group: apps
      kind: Deployment
      paths: [/spec/template/spec/containers/*/resources]
  rules:
    - message: A request may move by at most half of its present value.
      expression: |
        oldObject.spec.template.spec.containers.all(was,
          object.spec.template.spec.containers.filter(c, c.name == was.name).all(now,
            was.?resources.?requests.orValue({}).all(name,
              name in now.?resources.?requests.orValue({}) &&
              [quantity(string(was.resources.requests[name]))].all(old,
                [quantity(string(now.resources.requests[name]))].all(new,
                  !new.add(new).isLessThan(old) && !new.add(new).isGreaterThan(old.add(old).add(old)))))))
    # The first rule bounds one step. This one bounds where any number of steps can lead.
    # A container without a request gets its limit as one.
    - message: A container may request at most 4 CPUs.
      expression: |
        object.spec.template.spec.containers.all(c,
          !quantity(string(c.?resources.?requests.?cpu.or(c.?resources.?limits.?cpu).orValue('0'))).isGreaterThan(quantity('4')))
  approvers:
    - {kind: Group, name: sre}
