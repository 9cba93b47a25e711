apiVersion: apps/v1
kind: Deployment
metadata:
  name: tarn-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: tarn-api}
  template:
    metadata:
      labels: {app: tarn-api}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: tarn
          command: [api]
          envFrom:
            - configMapRef: {name: tarn-settings}
            - secretRef: {name: tarn}
          env:
            # Nine tenths of the limit below. Without it, Go lets the heap grow to twice what is in use.
            - {name: GOMEMLIMIT, value: 920MiB}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/tarn}
      volumes:
        - name: config
          configMap: {name: tarn-config}
---
apiVersion: v1
kind: Service
metadata:
  name: tarn-api
spec:
  selector: {app: tarn-api}
  ports:
    - {name: http, port: 8080, targetPort: http}
