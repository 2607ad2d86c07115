# Lets Compute Tide run one project's tasks: kubectl apply -n NAMESPACE -f project.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compute-tide-run
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: compute-tide-run}
subjects:
  - {kind: ServiceAccount, name: compute-tide, namespace: compute-tide}
