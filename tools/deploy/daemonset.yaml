# Profiles every node, and pushes each window to Pyroscope. Build the image from Containerfile, in this directory,
# and set its name and the server's URL below. The namespace must allow privileged pods:
#   kubectl create namespace ebprof
#   kubectl label namespace ebprof pod-security.kubernetes.io/enforce=privileged
#   kubectl apply -f daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebprof
  namespace: ebprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ebprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebprof
    spec:
      # The node's cgroups and the runtime's state are read through /proc/1/root, so nothing is mounted.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: ebprof
          image: registry.example.com/ebprof:latest
          args:
            - -a
            - --every=15s
            - --push=http://pyroscope.pyroscope.svc:4040
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # ebprof needs SYS_ADMIN on Debian's and Ubuntu's kernels, and the default AppArmor profile forbids reading
            # /proc of processes outside the container. This is the one way to lift that profile that every version
            # of Kubernetes has: appArmorProfile needs 1.30, and the annotation before it is deprecated.
            privileged: true
