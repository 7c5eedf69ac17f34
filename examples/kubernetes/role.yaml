# The least that fleet needs in its namespace. Bind it to your own account:
#   kubectl -n agents create rolebinding fleet --role fleet --user YOU
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleet
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # This one is optional. Without it, fleet cannot say why a volume is not mounted.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
