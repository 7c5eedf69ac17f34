# The template for each task's pod. fleet adds the name, the labels and the first container's command.
apiVersion: v1
kind: Pod
spec:
  # A worker has no business with the cluster itself.
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: worker
      image: registry.example.com/fleet-worker:1
      # Each key of this Secret, such as CLAUDE_CODE_OAUTH_TOKEN, becomes a variable of the worker.
      envFrom:
        - secretRef: {name: fleet-agents}
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {memory: 4Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
