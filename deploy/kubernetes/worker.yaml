apiVersion: apps/v1
kind: Deployment
metadata:
  name: tarn-worker
spec:
  selector:
    matchLabels: {app: tarn-worker}
  template:
    metadata:
      labels: {app: tarn-worker}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: tarn
          command: [worker]
          envFrom:
            - configMapRef: {name: tarn-settings}
            - secretRef: {name: tarn}
          env:
            - {name: TARN_MEMORY_MIB, value: "1024"}
            - {name: GOMEMLIMIT, value: 1380MiB}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/tarn}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: tarn-config}
        - name: scratch
          emptyDir: {}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tarn-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tarn-worker}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # An upsert table rebuilds its key index when it moves, so shrink slowly.
    scaleDown: {stabilizationWindowSeconds: 900}
