# A pool of three workers. Build the image from the Dockerfile, correct the marked lines, and:
#   kubectl create secret generic nexus --from-literal=NEXUS_POOL_KEY="$(openssl rand -hex 32)" \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f workers.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nexus-worker
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: nexus-worker }
  template:
    metadata:
      labels: { app: nexus-worker }
    spec:
      terminationGracePeriodSeconds: 120 # for a last checkpoint
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532 }
      containers:
        - name: worker
          image: nexus # correct this
          args:
            - worker
            - --temporal=temporal-frontend:7233 # and this
            - --state-dir=s3://lake/nexus # and this
            - --log-format=json
          env:
            - { name: AWS_REGION, value: us-east-1 } # and this
            - { name: XDG_CACHE_HOME, value: /tmp }
          envFrom:
            - secretRef: { name: nexus }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 1Gi } # the number of readers and the heap follow these
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: scratch, emptyDir: {} } # spooled rows, on their way to the bucket
