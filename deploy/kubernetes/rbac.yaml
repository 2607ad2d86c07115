# All that Compute Tide may do in a cluster. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: compute-tide
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compute-tide
  namespace: compute-tide
---
# Enough for observe-only mode.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-tide-observe
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  # Pods, to see who else holds GPUs; services, to find any of its own that were left behind.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compute-tide-observe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: compute-tide-observe}
subjects:
  - {kind: ServiceAccount, name: compute-tide, namespace: compute-tide}
---
# Pool policies, as labels and taints.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-tide-mark-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compute-tide-mark-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: compute-tide-mark-nodes}
subjects:
  - {kind: ServiceAccount, name: compute-tide, namespace: compute-tide}
---
# Running tasks. This one is bound in each project's namespace (project.yaml), never cluster-wide.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-tide-run
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, delete]
