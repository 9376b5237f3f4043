# All that the Kubernetes runner needs, in the one namespace where its Pods run:
#
#   kubectl apply --namespace NAMESPACE --filename deploy/rbac.yaml
#
# The account is the orchestrator's. Don't name it as the Pods' service account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: agentflow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: agentflow
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete, deletecollection]
  # A WebSocket opens with GET, and Kubernetes 1.35 and later ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: agentflow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: agentflow
subjects:
  - kind: ServiceAccount
    name: agentflow
